"""A training job's options, with every gap filled from the preset."""

import importlib.util
from dataclasses import dataclass, replace

from backend.training.options import AdminOptions, TrainOptions
from verification.core.errors import InputError

OFFERED_MODELS = (
    "Qwen/Qwen2.5-Coder-1.5B-Instruct",
    "Qwen/Qwen2.5-Coder-3B-Instruct",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)
INSTALL_HINT = 'In the checkout: pip install ".[train]"'

_LIBRARIES = ("torch", "transformers", "peft", "trl")


@dataclass(frozen=True)
class Recipe:
    on_gpu: bool
    model: str
    quantization: str
    generations: int
    learning_rate: float
    max_tokens: int
    warm_steps: int
    warm_learning_rate: float
    action: str = "code"
    name: str = ""
    eval_samples: int = 0
    entropy_bonus: float = 0
    top_entropy_quantile: float = 1
    """The share of tokens that GRPO learns from: those of which the model is least sure."""
    min_p: float | None = None
    """No token is sampled that is less likely than this share of the likeliest."""
    lora_rank: int = 16
    lora_alpha: int = 32
    trust_remote_code: bool = False


GPU_PRESET = Recipe(True, OFFERED_MODELS[0], "nf4", 4, 1e-5, 2048, 40, 2e-4)
CPU_PRESET = Recipe(False, OFFERED_MODELS[2], "none", 8, 4e-4, 256, 60, 2e-3)


def recipe_for(
    task: str, options: TrainOptions, operator: AdminOptions, *, has_plans: bool, has_gpu: bool
) -> Recipe:
    if options.preset == "gpu" and not has_gpu:
        raise InputError("the gpu preset needs an NVIDIA GPU, and none was found")
    preset = GPU_PRESET if has_gpu and options.preset != "cpu" else CPU_PRESET
    action = options.action
    if action == "auto":
        action = "plan" if has_plans and not preset.on_gpu else "code"
    if action == "plan":
        if not has_plans:
            raise InputError(
                f"the {task} task has no compiler that takes a plan; use --action code"
            )
        preset = _for_plans(preset)
    given = {
        name: value
        for name, value in (vars(options) | vars(operator)).items()
        if hasattr(preset, name) and value not in (None, "auto")
    }
    recipe = replace(preset, **{"name": f"{task}-{action}", **given, "action": action})
    warms = {"on": True, "off": False}.get(
        options.warm_start, action == "plan" or bool(options.data)
    )
    return recipe if warms else replace(recipe, warm_steps=0)


def _for_plans(preset: Recipe) -> Recipe:
    """A fifth of a plan's tokens are its values. Exploring the others only misspells its fields."""
    return replace(
        preset,
        max_tokens=160,
        eval_samples=32,
        entropy_bonus=0.02,
        top_entropy_quantile=0.2,
        min_p=0.05,
    )


def missing_libraries(quantization: str = "none") -> list[str]:
    needed = (*_LIBRARIES, *["bitsandbytes"] * (quantization == "nf4"))
    return [name for name in needed if not importlib.util.find_spec(name)]

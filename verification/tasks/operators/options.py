"""The `operator` task's options. They stand apart so that the command line loads them quickly."""

import ast
from dataclasses import dataclass
from pathlib import Path

from verification.core.errors import InputError
from verification.core.options import choice, file_option, option, switch
from verification.core.pac import samples_needed
from verification.cuda.device_code.targets import TARGET_TITLES
from verification.estimate.gpus import DEFAULT_GPU, GPUS, NO_ESTIMATE, estimate_option

CPU = "cpu"
USUAL_EPSILON = 0.05
SHIPPED = {
    "gemm_bias_relu": "GEMM, bias, ReLU",
    "gemm": "GEMM, fp32",
    "gemm_bf16": "GEMM, bf16",
    "softmax": "Softmax",
    "layer_norm": "Layer norm",
}
ARCHITECTURES = {"auto": "That of the estimate's GPU, or gfx942 for HIP", **TARGET_TITLES}

_DEVICES = {"auto": "GPU if there is one", "gpu": "GPU", CPU: "CPU"}
_INPUTS = {"varied": "Varied", "as_drawn": "As the problem draws them"}
_LANGUAGES = {"auto": "By the device", "cuda": "CUDA", "triton": "Triton", "cpp": "C++"}
_RIVALS = {"both": "Eager and torch.compile", "eager": "Eager only"}


def sizes_in(text: str | None) -> dict[str, str]:
    """Each value as Python writes it."""
    try:
        call = ast.parse(f"_({text or ''})", mode="eval").body
        if isinstance(call, ast.Call) and not call.args and all(each.arg for each in call.keywords):
            return {str(each.arg): repr(ast.literal_eval(each.value)) for each in call.keywords}
    except (SyntaxError, ValueError):
        pass
    raise InputError(f"set must look like M=256 or M=256,shape=(8,8), not {text!r}")


def _tidy_sizes(text: str) -> str:
    return ",".join(f"{name}={value}" for name, value in sorted(sizes_in(text).items()))


def size_option() -> str | None:
    help = "Replace one of the problem's size constants."
    return option(None, help, parse=_tidy_sizes, metavar="NAME=VALUE", repeats=True)


@dataclass(frozen=True)
class ProblemSource:
    example: str = choice(
        "gemm_bias_relu", "A problem that comes with KernelForge.", SHIPPED, has_flag=False
    )
    problem_file: Path | None = file_option(
        "A problem of your own, in KernelBench's format.",
        "verification.tasks.operators.problem:read_problem",
        has_flag=False,
    )
    set: str | None = size_option()


@dataclass(frozen=True)
class ProblemOptions(ProblemSource):
    device: str = choice("auto", "Where the kernels run.", _DEVICES)
    arch: str = choice("auto", "What to compile for, with no GPU.", ARCHITECTURES)
    estimate_for: str = estimate_option()
    epsilon: float | None = option(
        None,
        "The share of failing inputs to rule out. Default: 0.05, if time allows.",
        parse=float,
        above=0,
        below=1,
    )
    delta: float = option(0.01, "The chance that the PAC statement is wrong.", above=0, below=1)
    verify_seconds: float = option(
        1.0, "How long to draw random inputs for.", above=0, below=86_400
    )
    time_seconds: float = option(3.0, "How long to time for.", above=0, below=86_400)
    inputs: str = choice("varied", "Whether signs and magnitudes are varied.", _INPUTS)
    against: str = choice("both", "What to time against.", _RIVALS)
    rtol: float | None = option(
        None, "Allowed error, as a share of each value. Default: by dtype.", parse=float, below=1
    )
    atol: float | None = option(
        None, "More, as a share of the output's scale. Default: by dtype.", parse=float, below=1
    )
    allow_tf32: bool = switch("Permit TF32 in float32 products, on both sides.")
    autotune_seconds: float = option(
        20.0, "With no GPU, how long to check an autotuner's configurations for.", below=86_400
    )
    language: str = choice("auto", "What a language model is asked to write.", _LANGUAGES)
    call_seconds: float = option(60.0, "How long one call may run.", above=0, below=86_400)
    compile_seconds: float = option(300.0, "How long a compiler may run.", above=0, below=86_400)

    @property
    def target(self) -> str:
        """`arch`, unless it is left to the GPU that times are estimated for."""
        is_left = self.arch == "auto" and self.estimate_for not in (DEFAULT_GPU, NO_ESTIMATE)
        return GPUS[self.estimate_for].architecture if is_left else self.arch

    def __post_init__(self) -> None:
        if self.epsilon:
            samples_needed(self.epsilon, self.delta)
        if min(self.rtol or 0, self.atol or 0) < 0:
            raise InputError("a tolerance cannot be negative")

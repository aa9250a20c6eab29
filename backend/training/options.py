"""The options of the `train` and `dataset` jobs. Where one is None, the preset decides."""

import re
from dataclasses import dataclass
from pathlib import Path

from verification.core.errors import InputError
from verification.core.options import choice, file_option, option, switch
from verification.core.task import SEED_LIMIT

ACTIONS = {"auto": "The preset's", "code": "Code", "plan": "A plan"}
_PRESETS = {"auto": "By the hardware", "gpu": "GPU", "cpu": "CPU"}
_QUANTIZATIONS = {"auto": "The preset's", "nf4": "4-bit NF4", "none": "None"}
_WARM_STARTS = {"auto": "For plans, or with data", "on": "On", "off": "Off"}


def run_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,79}", text):
        raise InputError("a run's name has up to 80 letters, digits, dots, dashes and underscores")
    return text


def _cycles(text: str) -> int:
    return 0 if text.lower() in ("off", "none") else int(text.replace(",", ""))


@dataclass(frozen=True)
class TrainOptions:
    name: str | None = option(
        None,
        "The run to start, or to go on with. Default: TASK-ACTION.",
        parse=run_name,
        metavar="NAME",
    )
    action: str = choice("auto", "What the model writes.", ACTIONS)
    model: str | None = option(None, "The base model's name or folder.", parse=str, metavar="NAME")
    preset: str = choice("auto", "The device, and the defaults that suit it.", _PRESETS)
    chunk_steps: int = option(20, "Steps between checkpoints.", above=0)
    auto_continue: bool = switch("Go on after each chunk.")
    max_steps: int = option(100, "The run's total.", above=0, below=10**7)
    minutes: float = option(60.0, "No step starts after this long.", above=0)
    target_cycles: int | None = option(
        None,
        "End at this many cycles, or `off`. Default: the task's target.",
        parse=_cycles,
        above=-1,
    )
    warm_start: str = choice("auto", "Whether supervised training comes first.", _WARM_STARTS)
    data: Path | None = file_option(
        "Chat-format JSONL for the warm start.", "backend.training.chat_data:read_chats"
    )
    warm_steps: int | None = option(None, "Steps of the warm start.", parse=int, above=0)
    generations: int | None = option(None, "Completions in a group.", parse=int, above=1, below=257)
    learning_rate: float | None = option(None, "Of GRPO.", parse=float, above=0, below=1)
    max_tokens: int | None = option(None, "The longest completion.", parse=int, above=0)
    quantization: str = choice("auto", "Of the base model.", _QUANTIZATIONS)
    lora_rank: int = option(16, "LoRA's r, for a new run.", above=0, below=1025)
    lora_alpha: int = option(32, "LoRA's alpha, for a new run.", above=0)
    eval_samples: int | None = option(
        None, "Fresh samples to assess with, before and after.", parse=int, above=-1, below=4097
    )
    seed: int | None = option(
        None, "Of a new run's sampling.", parse=int, above=-1, below=SEED_LIMIT
    )


@dataclass(frozen=True)
class AdminOptions:
    """Only a command line or the environment sets these."""

    hub_repo: str | None = option(
        None, "A Hugging Face dataset repository for the adapter.", parse=str, metavar="OWNER/NAME"
    )
    hub_subdir: str | None = option(
        None, "The folder in it. Default: the run's name.", parse=str, metavar="FOLDER"
    )
    trust_remote_code: bool = switch("Run the code that a model's repository brings.")


@dataclass(frozen=True)
class DatasetOptions:
    count: int = option(50, "How many examples.", above=0, below=100_001)

"""The options of the `explore` job."""

from dataclasses import dataclass
from pathlib import Path

from verification.core.options import choice, file_option, option
from verification.cuda.device_code.targets import TARGET_TITLES
from verification.tasks.operators.options import size_option


@dataclass(frozen=True)
class ExploreOptions:
    arch: str = choice("sm_80", "The architecture to compile for.", TARGET_TITLES)
    stage_seconds: float = option(180.0, "How long each stage may run.", above=0, below=86_400)
    onnx: Path | None = file_option(
        "A model, in place of source.", "backend.explorer.onnx_files:read_upload", has_flag=False
    )
    problem_file: Path | None = file_option(
        "The problem that a candidate is for.",
        "verification.tasks.operators.problem:read_problem",
        has_flag=False,
    )
    set: str | None = size_option()

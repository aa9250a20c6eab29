"""The options of the `explore` job."""

from dataclasses import dataclass
from pathlib import Path

from verification.core.options import choice, option
from verification.cuda.device_code.targets import TARGET_TITLES
from verification.tasks.operators.options import size_option


@dataclass(frozen=True)
class ExploreOptions:
    arch: str = choice("sm_80", "The architecture to compile for.", TARGET_TITLES)
    stage_seconds: float = option(180.0, "How long each stage may run.", above=0, below=86_400)
    onnx: Path | None = option(  # noqa: RUF009 (it returns a field)
        None, "A model, in place of source.", parse=Path, metavar="FILE"
    )
    problem_file: Path | None = option(  # noqa: RUF009
        None, "The problem that a candidate is for.", parse=Path, metavar="FILE"
    )
    set: str | None = size_option()

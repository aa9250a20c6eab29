"""The options of the jobs that judge or measure."""

from dataclasses import dataclass
from pathlib import Path

from verification.core.options import file_option, option
from verification.core.task import SEED_LIMIT

RECHECK = "recheck"
"""The job kind, and the proposer of the copies that it judges."""


@dataclass(frozen=True)
class EvaluateOptions:
    seed: int | None = option(
        None,
        "Replay the inputs of a logged seed, instead of drawing fresh ones.",
        parse=int,
        above=-1,
        below=SEED_LIMIT,
    )


@dataclass(frozen=True)
class ProfileOptions:
    candidate: int | None = option(None, "The stored candidate.", parse=int, above=0)
    csv: Path | None = file_option(
        "The CSV of Nsight Compute or rocprofv3, to import.",
        "verification.cuda.profiles.profilers:read_profile_files",
    )


@dataclass(frozen=True)
class RecheckOptions:
    candidates: str = option("", "Their numbers, with commas between.")

    @property
    def numbers(self) -> list[int]:
        return [int(each) for each in self.candidates.split(",") if each]

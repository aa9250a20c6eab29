"""The options of the jobs that judge or measure."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from verification.core.errors import InputError
from verification.core.options import file_option, option
from verification.core.task import SEED_LIMIT

RECHECK = "recheck"
"""The job kind, and the proposer of the copies that it judges."""
LONGEST_NAME = 40


def plain_name(text: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise InputError(f"a name may have {LONGEST_NAME} characters, and no invisible ones")
    return name


@dataclass(frozen=True)
class AuthorOptions:
    author: str | None = option(
        None,
        "Who made it, for the Leaderboard. Names are not authenticated.",
        parse=plain_name,
        metavar="NAME",
        other_flag="--as",
    )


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

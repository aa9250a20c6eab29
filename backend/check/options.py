"""The options that a `check` job has beside those of the check itself."""

from dataclasses import dataclass
from pathlib import Path

from verification.core.errors import InputError
from verification.core.options import Files, file_option

SURROUNDINGS_FILE = "surroundings.json"


@dataclass(frozen=True)
class ProgramOptions:
    surroundings: Path | None = file_option(
        "The program's headers, flags and arguments.",
        "backend.check.options:refuse_file",
        has_flag=False,
    )


def refuse_file(_: Path) -> Files:
    """It lists what the program may read, so only one that we made and kept will do."""
    raise InputError("a check's headers and arguments come from its command line")

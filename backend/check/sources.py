"""The programs that an editor holds for a check."""

from collections.abc import Mapping
from pathlib import Path

from backend.service.request import Request
from backend.tasks.kit import Sources
from storage.store import Store
from verification.check.program import Program
from verification.core.candidate import Candidate
from verification.core.errors import InputError

EXAMPLES = {
    "A race, and a bank conflict": "transpose.cu",
    "A race between streams": "streams.cu",
    "An overrun": "overrun.cu",
    "A value that nobody wrote": "unwritten.cu",
    "Uncoalesced reads": "row_sums.cu",
    "Contended atomics": "total.cu",
}


class CheckSources(Sources):
    uploads = "The .cu and .cpp files of a program with a main, and its headers"

    def starters(self) -> Mapping[str, Candidate]:
        folder = Path(__file__).with_name("examples")
        return {title: self.read(folder / name) for title, name in EXAMPLES.items()}

    def name_for(self, text: str) -> str:
        return "main.cu"

    def assemble(self, files: Mapping[str, str]) -> Candidate:
        units = sorted(_units_of(Candidate(next(iter(files)), files)))
        return Candidate(max(units, key=lambda name: "main(" in files[name]), files)


def check(store: Store, request: Request) -> None:
    given = request.candidate
    if not (given and any(given.files[name].strip() for name in _units_of(given))):
        raise InputError("the program is empty")


def _units_of(sources: Candidate) -> list[str]:
    if not (units := Program(sources).units):
        raise InputError("a program needs a .cu or .cpp file")
    return units

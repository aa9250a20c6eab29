"""The five optimization levels. Each is a CUDA file in this folder."""

from importlib import resources

from verification.core.candidate import Candidate

LEVELS = {
    "baseline": "Baseline",
    "ecl_cc": "ECL-CC",
    "clustered": "Clustered",
    "tma": "TMA",
    "full_h100": "Full H100",
}

_HOPPER, _PORTABLE = 90, ("baseline", "ecl_cc")


def preset(level: str) -> Candidate:
    name = f"{level}.cu"
    return Candidate.of(name, (resources.files(__name__) / name).read_text("utf-8"))


def levels_for(architecture: int) -> list[str]:
    """The levels that compile for this architecture."""
    return list(LEVELS if architecture >= _HOPPER else _PORTABLE)

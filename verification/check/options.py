"""The options of a check."""

from dataclasses import dataclass

from verification.core.options import choice, option, switch
from verification.estimate.gpus import estimate_option

_ARCHITECTURES = ("sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_90a")


@dataclass(frozen=True)
class CheckOptions:
    arch: str = choice("sm_90", "The architecture to compile for.", {x: x for x in _ARCHITECTURES})
    no_races: bool = switch("Leave out the race detector, which is quicker and needs less memory.")
    profile: bool = switch("Count what each line does, estimate the time, and give hints.")
    estimate_for: str = estimate_option(may_be_off=False)
    seed: int = option(
        0, "Chooses the order in which warps and streams run.", above=-1, below=2**63
    )
    seconds: float = option(60.0, "How long the program may run.", above=0, below=86_400)

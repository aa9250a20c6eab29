"""The outcome of judging one candidate, as plain immutable data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, Literal, Self

from verification.core.pac import PacStatement

# Raised whenever the same candidate and seed could get another verdict.
VERIFIER_VERSION = 2

StageName = Literal["build", "run", "verify", "measure"]
STAGE_NAMES: tuple[StageName, ...] = ("build", "run", "verify", "measure")


class Status(StrEnum):
    CORRECT = "correct"
    INCORRECT = "incorrect"
    BUILD_ERROR = "build_error"
    RUNTIME_ERROR = "runtime_error"
    TIMEOUT = "timeout"
    NOT_EVALUATED = "not_evaluated"


@dataclass(frozen=True)
class Stage:
    name: StageName
    outcome: Literal["passed", "failed", "skipped"]
    detail: str = ""
    seconds: float = 0.0


@dataclass(frozen=True)
class Verdict:
    status: Status
    message: str
    reward: float | None
    device: str
    metrics: Mapping[str, Any] = field(default_factory=dict)
    pac: PacStatement | None = None
    counterexample: Mapping[str, Any] | None = None
    stages: tuple[Stage, ...] = ()
    task: str = ""
    variant: str = ""
    """What results must share to be compared, such as the workload's shape."""
    seed: int | None = None
    replayed: bool = False
    """Whether the seed was given. Its author could have known the inputs, so it is never ranked."""
    sandbox: Literal["confined", "unconfined"] | None = None
    """How the candidate's code ran; None if the candidate is only data."""
    output: str = ""
    """The end of what the candidate printed."""
    toolchain: Mapping[str, str] = field(default_factory=dict)
    verifier_version: int = 1
    imported: bool = False
    """Whether it came in a recording, and so is only somebody's claim."""
    overturned: bool = False
    """Whether a recheck has since found a fault in this code."""

    @property
    def correct(self) -> bool:
        return self.status is Status.CORRECT

    @property
    def built(self) -> bool:
        """A library that will not load is a build error too, though it is found later."""
        return self.stages[0].outcome == "passed" and self.status is not Status.BUILD_ERROR

    @property
    def speedup(self) -> float | None:
        """Over the task's first baseline. None unless the candidate is correct and was timed."""
        if not self.correct:
            return None
        timed = self.metrics.get("baselines")
        return timed[0]["speedup"]["median"] if timed else self.metrics.get("speedup")

    def to_dict(self) -> dict[str, Any]:
        """The verdict as JSON data."""
        stages = [asdict(stage) for stage in self.stages]
        return asdict(self) | {"status": self.status.value, "stages": stages}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        typed = {
            "status": Status(data["status"]),
            "pac": data["pac"] and PacStatement(**data["pac"]),
            "stages": tuple(Stage(**stage) for stage in data["stages"]),
        }
        return cls(**{**data, **typed})


def workload_in(variant: str) -> str:
    """The part before the device. Empty if the variant names no device."""
    return variant.rpartition(" on ")[0]


def marks_of(verdict: Verdict) -> list[str]:
    """Why it is not to be relied on."""
    marks = {"imported": verdict.imported, "overturned by a recheck": verdict.overturned}
    return [mark for mark, applies in marks.items() if applies]


def small_print(verdict: Verdict) -> str:
    """The reward, and where the verdict came from."""
    reward = None if verdict.reward is None else round(verdict.reward, 4)
    facts = {
        "reward": reward,
        "device": verdict.device,
        "seed": verdict.seed,
        "sandbox": verdict.sandbox,
    }
    known = (f"{name} {fact}" for name, fact in facts.items() if fact is not None)
    return ", ".join([*marks_of(verdict), *known])

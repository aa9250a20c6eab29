"""What an exploration found, as plain data. The files that it names are its job's artifacts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from storage.store import Store
from verification.cuda.device_code.kernel import Kernel

EXPLORATION_ARTIFACT = "exploration.json"


@dataclass(frozen=True)
class Stage:
    title: str
    outcome: Literal["passed", "failed", "unavailable"]
    """`unavailable` is for a tool that is missing, which is no fault of the source."""
    command: str = ""
    seconds: float = 0
    """A cached stage shows what it took when it ran."""
    cached: bool = False
    files: Sequence[str] = ()
    error: str = ""
    output: str = ""


@dataclass(frozen=True)
class Module:
    """Kernels that were compiled together."""

    kernels: Sequence[Kernel]
    listing: str
    """The file of their machine code."""
    source: str | None
    """The file that its line information points into."""
    source_alias: str = ""
    """What the listing calls that file."""


@dataclass
class Exploration:
    source: str
    arch: str
    stages: list[Stage] = field(default_factory=list)
    modules: list[Module] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    features: dict[str, str] | None = None
    """The evidence for each hardware feature that is used. None unless there is SASS."""

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for module in self.modules for kernel in module.kernels]

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(name for stage in self.stages for name in stage.files))

    @property
    def failure(self) -> Stage | None:
        return next((each for each in self.stages if each.outcome != "passed"), None)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        modules = [
            Module(**{**each, "kernels": [Kernel(**kernel) for kernel in each["kernels"]]})
            for each in data["modules"]
        ]
        stages = [Stage(**each) for each in data["stages"]]
        return cls(**{**data, "stages": stages, "modules": modules})


def exploration_of(store: Store, job_id: int) -> Exploration | None:
    """What an `explore` job has found so far."""
    if not store.artifacts.job_has(job_id, EXPLORATION_ARTIFACT):
        return None
    record = store.artifacts.read_of_job(job_id, EXPLORATION_ARTIFACT)
    return Exploration.from_dict(json.loads(record))

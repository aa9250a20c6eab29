"""What every task offers. All verdicts in the product come from `Task.evaluate`."""

import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from verification.core.candidate import Candidate
from verification.core.verdict import STAGE_NAMES, Stage, StageName, Status, Verdict
from verification.cuda.profiles.profile import Profile

# Seeds stay exact in JSON readers that only have doubles.
SEED_LIMIT = 2**53

KeepArtifact = Callable[[str, bytes], None]
Watch = Callable[[str, int], None]
"""Is told what an evaluation is doing, and how many of the PAC sample have passed."""


def unwatched(doing: str, passed: int) -> None:
    """The `Watch` of an evaluation that nobody watches."""


@dataclass(frozen=True)
class Objective:
    """The metric that a task wants smaller."""

    metric: str
    unit: str
    baseline: float | None
    target: float | None

    @property
    def title(self) -> str:
        return self.metric.replace("_", " ").capitalize()

    def of(self, verdict: Verdict) -> float | None:
        """Only a correct candidate has a result, and only if it could be measured."""
        value = verdict.metrics.get(self.metric) if verdict.correct else None
        return None if value is None else float(value)

    def format(self, value: float) -> str:
        return f"{value:,.12g} {self.unit}".replace(" %", "%")

    def summarize(self, verdict: Verdict) -> str:
        value = self.of(verdict)
        return verdict.status.value if value is None else f"correct, {self.format(value)}"


class Task(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def variant(self) -> str: ...

    @property
    def device(self) -> str: ...

    @property
    def objective(self) -> Objective: ...

    def starters(self) -> Mapping[str, Candidate]:
        """Examples to start from, by title."""

    def evaluate(
        self,
        candidate: Candidate,
        seed: int | None = None,
        keep: KeepArtifact | None = None,
        watch: Watch = unwatched,
    ) -> Verdict:
        """Judge a candidate on fresh inputs, or on those of `seed`, and `keep` what it built."""

    def not_evaluated(self, reason: str) -> Verdict:
        """The verdict for a fault on our side."""


@runtime_checkable
class Profilable(Protocol):
    """A task whose candidates run on a GPU."""

    def profile(self, candidate: Candidate) -> Profile:
        """Raises `ProfilerError`."""


def fresh_seed() -> int:
    return secrets.randbelow(SEED_LIMIT)


class RejectedError(Exception):
    """Ends an evaluation at the current stage."""

    def __init__(
        self, status: Status, message: str, counterexample: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.counterexample = counterexample


class StageLog:
    """Times the four stages as an evaluation goes through them in order."""

    def __init__(self) -> None:
        self._done: list[Stage] = []
        self._since = time.perf_counter()

    def passed(self, detail: str, next_stage_seconds: float = 0) -> None:
        """`next_stage_seconds` is work of the next stage that was interleaved with this one."""
        self._since += next_stage_seconds
        self._done.append(Stage(self._current, "passed", detail, self._lap()))
        self._since -= next_stage_seconds

    def failed(self, detail: str) -> None:
        self._done.append(Stage(self._current, "failed", detail, self._lap()))

    def failed_to_build(self, detail: str) -> None:
        """However late that was found."""
        self._done = [
            Stage("build", "failed", detail, sum(x.seconds for x in self._done) + self._lap())
        ]

    def stages(self) -> tuple[Stage, ...]:
        return (*self._done, *(Stage(name, "skipped") for name in STAGE_NAMES[len(self._done) :]))

    @property
    def _current(self) -> StageName:
        return STAGE_NAMES[len(self._done)]

    def _lap(self) -> float:
        before, self._since = self._since, time.perf_counter()
        return round(self._since - before, 4)

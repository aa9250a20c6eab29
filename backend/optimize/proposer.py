"""What the optimization loop expects of a proposer."""

from dataclasses import dataclass
from typing import Protocol

from verification.core.candidate import Candidate
from verification.core.verdict import Status, Verdict

_CLOSEST_FIRST = (
    Status.CORRECT,
    Status.INCORRECT,
    Status.TIMEOUT,
    Status.RUNTIME_ERROR,
    Status.BUILD_ERROR,
)


@dataclass(frozen=True)
class Proposal:
    candidate: Candidate
    parent_id: int | None


@dataclass(frozen=True)
class Trial:
    candidate_id: int
    candidate: Candidate
    objective: float | None
    """None unless the candidate was correct."""
    verdict: Verdict | None = None

    @property
    def rank(self) -> tuple[float, ...]:
        """Less is better. Of equally wrong ones the newer wins, as it has had more feedback."""
        if self.objective is not None:
            return (-1, self.objective, self.candidate_id)
        if not self.verdict or self.verdict.reward is None:
            return (len(_CLOSEST_FIRST),)
        return (_CLOSEST_FIRST.index(self.verdict.status), -self.verdict.reward, -self.candidate_id)


class Proposer(Protocol):
    """It is made from the job's context, the candidate given to the job, and its own options.

    A resumed job shows it every trial again.
    """

    narrates: bool = False
    """Whether it logs what became of its own candidates."""

    def observe(self, trial: Trial) -> None:
        """Learn a result, of its own proposal or of a candidate that the job was given."""

    def propose(self) -> Proposal | None:
        """The next candidate; None if there is none for now."""

    @property
    def is_busy(self) -> bool:
        """Whether more may come, even if no more results do."""
        return False

    @property
    def progress(self) -> float:
        """Toward a limit of its own."""
        return 0

    @property
    def status(self) -> str:
        """What it is doing, or why it has ended."""
        return ""

    def wind_down(self) -> bool:
        """Time is up. Returns whether what it has made so far is still to be judged."""
        return False

    def close(self) -> None:
        """The job is ending."""
        return

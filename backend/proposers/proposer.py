"""What the optimization loop expects of a proposer."""

from dataclasses import dataclass
from typing import Protocol

from verification.candidate import Candidate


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


class Proposer(Protocol):
    """It keeps no state of its own in the store: a resumed job shows it every trial again."""

    def observe(self, trial: Trial) -> None:
        """Learn a result, of its own proposal or of a candidate that the job was given."""

    def propose(self) -> Proposal | None:
        """The next candidate; None if there is none until more results are in."""

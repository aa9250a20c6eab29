"""What the backend needs to know about a task, beyond how to judge a candidate."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from verification.candidate import Candidate
from verification.task import Task
from verification.verdict import Verdict

Knobs = Mapping[str, int]
ReadArtifact = Callable[[str], bytes]
Exporter = Callable[[ReadArtifact], bytes]


class TaskKit(Protocol):
    @property
    def task(self) -> Task: ...

    @property
    def knobs(self) -> Mapping[str, Sequence[int]]:
        """What the search may turn, and to which values. The first value is off."""

    @property
    def exporters(self) -> Mapping[str, Exporter]:
        """Ways to write a correct candidate out, by the usual name of the file."""

    def starters(self) -> Mapping[str, Candidate]: ...

    def read(self, path: Path) -> Candidate:
        """A file, with those beside it that it needs."""

    def lower(self, candidate: Candidate) -> Candidate | Verdict:
        """A plan becomes a program, or the verdict on why it cannot. Others stay as they are."""

    def candidate_with(self, knobs: Knobs) -> Candidate: ...

    def knobs_of(self, candidate: Candidate) -> Knobs | None:
        """None if the search cannot continue from this candidate."""

    def warm_up(self) -> None:
        """Load what evaluating needs, so that the first verdict comes as quickly as the rest."""

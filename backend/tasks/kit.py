"""What the backend needs to know about a task, beyond how to judge a candidate."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from backend.tasks.languages import Language
from verification.core.candidate import Candidate, read_text
from verification.core.errors import InputError
from verification.core.task import Task
from verification.core.verdict import Verdict
from verification.cuda.gpu import Gpu

Knobs = Mapping[str, int]
ReadArtifact = Callable[[str], bytes]
Exporter = Callable[[ReadArtifact], bytes]
Progress = Callable[[str, float], None]


class Space(Protocol):
    """Candidates that differ only in some numbers."""

    @property
    def knobs(self) -> Mapping[str, Sequence[int]]:
        """What the search may turn, and to which values. The first value is off."""

    @property
    def start(self) -> Knobs | None:
        """Without one, the search starts with everything off."""

    def candidate_with(self, knobs: Knobs) -> Candidate: ...

    def knobs_of(self, candidate: Candidate) -> Knobs | None:
        """None if the candidate is not in this space."""


class Plans(Protocol):
    """For a task with a compiler that a short JSON object steers."""

    @property
    def choices(self) -> Mapping[str, Sequence[int]]:
        """The fields that a model is taught to write, and their values."""

    def is_plan(self, candidate: Candidate) -> bool: ...

    def candidate_of(self, text: str) -> Candidate:
        """Plans that mean the same give equal candidates."""


class Coach(Protocol):
    """What a language model is told."""

    @property
    def language(self) -> Language: ...

    @property
    def prompt(self) -> str: ...

    @property
    def example(self) -> Candidate:
        """Short and correct, for when there is nothing better to go on from."""

    @property
    def example_title(self) -> str:
        return "A correct but slow start"

    @property
    def reported(self) -> Sequence[str]:
        """Metrics that the loop's result files repeat at their top level."""
        return ()

    @property
    def target_speedup(self) -> float | None: ...

    @property
    def format_examples(self) -> Sequence[str]: ...

    @property
    def lowest_reward(self) -> float:
        """What an answer without code gets."""

    @property
    def highest_reward(self) -> float | None:
        """None if every gain earns more."""
        return None

    def has_top_reward(self, verdict: Verdict) -> bool:
        """Where there is no highest, meeting the target stands for it."""
        if self.highest_reward is None:
            return self.meets(verdict, None)
        return verdict.reward == self.highest_reward

    def parses(self, verdict: Verdict) -> bool:
        """Where parsing is no stage of its own, code that was found counts."""
        return True

    def speedup(self, verdict: Verdict) -> float | None:
        """None unless it is correct, and was timed."""

    def profile(self, verdict: Verdict) -> str:
        """Of a correct candidate, like `hints`."""

    def hints(self, verdict: Verdict) -> Iterable[str]:
        return ()

    def evidence(self, candidate: Candidate, verdict: Verdict) -> Iterable[str]:
        """What else shows a fault, beyond the verdict's message and its line."""
        return ()

    def meets(self, verdict: Verdict, target_speedup: float | None) -> bool:
        """With none given, the target is the task's own."""
        speedup, target = self.speedup(verdict), target_speedup or self.target_speedup
        return speedup is not None and target is not None and speedup >= target


class Editable(Protocol):
    """The files that an editor holds."""

    @property
    def uploads(self) -> str:
        """What a person may upload."""

    def starters(self) -> Mapping[str, Candidate]: ...

    def read(self, path: Path) -> Candidate:
        """A file, with those beside it that it needs."""

    def assemble(self, files: Mapping[str, str]) -> Candidate:
        """Of files that came together."""

    def name_for(self, text: str) -> str:
        """The usual name of a file that holds this."""


class TaskKit(Editable, Protocol):
    """Its defaults suit a task whose candidates are single files, and that has no search."""

    task: Task
    coach: Coach
    subject: str
    """The task's name, or its problem's."""

    @property
    def has_runtimes(self) -> bool:
        """Whether there are baselines to time."""
        return False

    @property
    def gpu(self) -> Gpu | None:
        """The one that its candidates run on."""
        return None

    @property
    def plans(self) -> Plans | None:
        return None

    @property
    def exporters(self) -> Mapping[str, Exporter]:
        """Ways to write a correct candidate out, by the usual name of the file."""
        return {}

    def starters(self) -> Mapping[str, Candidate]:
        return self.task.starters()

    def read(self, path: Path) -> Candidate:
        return Candidate.of(path.name, read_text(path))

    def assemble(self, files: Mapping[str, str]) -> Candidate:
        return Candidate(next(iter(files)), files)

    def lower(self, candidate: Candidate) -> Candidate | Verdict:
        """A plan becomes a program, or the verdict on why it cannot. Others stay as they are."""
        return candidate

    def spaces(self, given: Candidate | None) -> Sequence[Space]:
        """Where to search, in order, for a job that was given this candidate."""
        raise InputError(f"{self.subject} has nothing to search; use --proposer llm")

    def spaces_around(self, given: Candidate, read: ReadArtifact) -> Sequence[Space]:
        """More to search once the given candidate has proved correct. `InputError` says why not."""
        return ()

    def levels(self) -> Mapping[str, Space]:
        """From the least optimized to the most, by name."""
        return {}

    def measure_runtimes(self, watch: Progress) -> dict[str, Any]:
        raise InputError(f"the {self.subject} task has no baselines to time")

    def warm_up(self) -> None:
        """Load what evaluating needs, so that the first verdict comes as quickly as the rest."""
        return

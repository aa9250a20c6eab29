"""What the backend needs of a task, beyond how to judge a candidate."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from backend.tasks.languages import Language
from verification.core import local_files
from verification.core.candidate import Candidate
from verification.core.options import Setting
from verification.core.task import Task
from verification.core.verdict import Verdict, workload_in

Knobs = Mapping[str, int]
ReadArtifact = Callable[[str], bytes]
Exporter = Callable[[ReadArtifact], bytes]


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
    """The short JSON objects that steer a task's own compiler."""

    @property
    def choices(self) -> Mapping[str, Sequence[int]]:
        """The fields that a model is taught to write, and their values."""

    def is_plan(self, candidate: Candidate) -> bool: ...

    def candidate_of(self, text: str) -> Candidate:
        """Plans that mean the same give equal candidates."""


class Superoptimized(NamedTuple):
    candidate: Candidate
    """The one that it was given, if it found nothing."""
    report: str


class Search:
    """Where the built-in search looks. This base has nothing to search."""

    plans: Plans | None = None
    superoptimize: Callable[[Candidate], Superoptimized] | None = None
    """Slow work on the best plan. A long search runs it once, in an evaluating process."""

    def levels(self) -> Mapping[str, Space]:
        """From the least optimized to the most, by name."""
        return {}

    def spaces(self, given: Candidate | None) -> Sequence[Space]:
        """Where to search, in order, for a job that was given this candidate."""
        return list(self.levels().values())

    def spaces_around(self, given: Candidate, read: ReadArtifact) -> Sequence[Space]:
        """More to search once the given candidate has proved correct. `InputError` says why not."""
        return ()


@dataclass(frozen=True)
class Prompter:
    """What a language model is told."""

    statement: str
    language: Language
    example: Candidate
    """Short code to go on from, until there is better."""
    format_examples: Sequence[str]
    """Answers that have the right form and solve nothing. Training prompts show two at a time."""
    explain: Callable[[Candidate, Verdict], Iterable[str]] = lambda *_: ()
    """For a correct candidate, its profile and then hints. For another, more on its fault."""
    example_title: str = "A correct but slow start"


class Sources(ABC):
    """The files that an editor holds. The defaults suit Python, CUDA and single files."""

    uploads = "A candidate, with the files beside it that it needs"

    @abstractmethod
    def starters(self) -> Mapping[str, Candidate]:
        """Examples to start from, by title."""

    @abstractmethod
    def name_for(self, text: str) -> str:
        """The usual name of a file that holds this text."""

    def read(self, path: Path) -> Candidate:
        """A file, with the modules and headers beside it that it needs."""
        modules = local_files.read_with_local_imports(path).files
        return Candidate(path.name, local_files.headers_beside(path, modules))

    def assemble(self, files: Mapping[str, str]) -> Candidate:
        """One candidate from files that were uploaded together."""
        modules = {name: text for name, text in files.items() if name.lower().endswith(".py")}
        main = local_files.main_module(modules) if modules else local_files.main_cuda_file(files)
        return Candidate(main, files)


class TaskKit(Sources):
    """A task, with all that pages, proposers and training need to work on it."""

    task: Task
    search = Search()
    exporters: Mapping[str, Exporter] = {}
    """Ways to write a correct candidate out, by the usual name of the file."""

    @property
    @abstractmethod
    def prompter(self) -> Prompter: ...

    @property
    def subject(self) -> str:
        """The task's name, or its problem's."""
        return self.task.name

    @property
    def workload(self) -> str:
        """What results are ranked on, in words."""
        return workload_in(self.task.variant) or self.task.variant

    def emulated_starters(self) -> Mapping[str, Candidate]:
        """Those that get an estimate on the emulator."""
        return self.starters()

    def settings_for(self, candidate: Candidate) -> dict[str, Setting]:
        """What a job that starts from this candidate should change, so that it can be ranked."""
        return {}

    def read_inputs(self) -> str:
        """What the user's own files were read as, if that needs saying. Raises `InputError`."""
        return ""

    def warm_up(self) -> None:
        """Load what evaluating needs, so that the first verdict comes as quickly as the rest."""

    def compile_ahead(self) -> None:
        """Fill the caches that last as long as the install."""


def artifact_exporters(*names: str) -> dict[str, Exporter]:
    """Exporters that write these artifacts out as they are."""
    return {name: lambda read, name=name: read(name) for name in names}  # type: ignore[misc]

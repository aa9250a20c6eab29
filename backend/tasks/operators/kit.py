"""The `operator` task's files, and where its search looks."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from backend.tasks.hardware import HardwareOptions
from backend.tasks.kit import Prompter, Search, Space, TaskKit, artifact_exporters
from backend.tasks.operators.prompt import prompter_for
from backend.tasks.tunables import TunableSource
from storage import location
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.options import Setting
from verification.tasks.operators.languages import Languages
from verification.tasks.operators.options import ProblemOptions
from verification.tasks.operators.task import SOURCE_ARTIFACT, OperatorTask

_BLANK = '''import torch


class ModelNew(Model):
    """It has the weights of the problem's Model. Write its forward with a kernel of your own.

    Examples, under a problem that comes with KernelForge, shows Triton, CUDA, HIP and C++.
    """
'''


class OperatorKit(TaskKit):
    task: OperatorTask
    uploads = "A .py file that defines ModelNew, with the modules and headers that it needs"
    exporters = artifact_exporters(SOURCE_ARTIFACT)

    def __init__(self, options: ProblemOptions, hardware: HardwareOptions) -> None:
        self.task = OperatorTask(options, location.home() / "cache", hardware.finder)
        self.search = _Search(self.task)
        self._problem = self.task.problem  # A problem that cannot be read is refused at once.

    @property
    def subject(self) -> str:
        return self._problem.name

    @property
    def workload(self) -> str:
        sizes = (f"{name}={value}" for name, value in self._problem.sizes.items())
        return ", ".join([self._problem.name, *sizes])

    @cached_property
    def prompter(self) -> Prompter:
        return prompter_for(self.task)

    def starters(self) -> Mapping[str, Candidate]:
        return self.task.starters() or {"A blank": Candidate.of(SOURCE_ARTIFACT, _BLANK)}

    def assemble(self, files: Mapping[str, str]) -> Candidate:
        if not any(name.endswith(".py") for name in files):
            raise InputError("a candidate needs a .py file that defines ModelNew")
        return super().assemble(files)

    def name_for(self, text: str) -> str:
        return SOURCE_ARTIFACT

    def emulated_starters(self) -> Mapping[str, Candidate]:
        found = ((title, each, Languages.of(each)) for title, each in self.starters().items())
        return {title: each for title, each, uses in found if uses.needs_gpu and not uses.hip}

    def settings_for(self, candidate: Candidate) -> dict[str, Setting]:
        task, uses = self.task, Languages.of(candidate)
        if task.gpu or task.options.language != "auto" or task.can_rank(candidate) or uses.hip:
            return {}
        return {"language": "triton" if uses.triton else "cuda" if uses.needs_gpu else "cpp"}

    def warm_up(self) -> None:
        importlib.import_module("verification.tasks.operators.examination")


@dataclass
class _Search(Search):
    task: OperatorTask

    def spaces(self, given: Candidate | None) -> Sequence[Space]:
        """A search needs times or estimates."""
        task = self.task
        sources = [given] if given else [*filter(task.can_rank, task.starters().values())]
        if not sources:
            raise InputError(
                f"{task.problem.name} has no starter that can be ranked on the {task.device}. "
                "Give a candidate with --from, or let a model write one with --proposer llm"
            )
        if given and Languages.of(given).needs_gpu and not task.can_rank(given):
            raise InputError(
                f"a search needs times or estimates, and {given.entry} gets neither here"
            )
        return [*map(TunableSource, sources)]

    def levels(self) -> Mapping[str, Space]:
        return {
            title: TunableSource(starter)
            for title, starter in self.task.starters().items()
            if self.task.gpu_for(starter) or not Languages.of(starter).hip
        }

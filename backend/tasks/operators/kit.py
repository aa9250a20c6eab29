"""The `operator` task's files, and where its search looks."""

import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from backend.tasks.hardware import HardwareOptions
from backend.tasks.kit import Exporter, Progress, Space, TaskKit
from backend.tasks.operators.prompt import OperatorCoach
from backend.tasks.tunables import TunableSource
from storage import location
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.local_imports import main_file, read_with_local_imports
from verification.cuda.gpu import Gpu
from verification.cuda.includes import headers_beside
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
    has_runtimes = True

    def __init__(self, options: ProblemOptions, hardware: HardwareOptions) -> None:
        self.task = OperatorTask(options, location.home() / "cache", hardware.finder)
        self.coach = OperatorCoach(self.task)
        self.subject = self.task.problem.name

    @property
    def gpu(self) -> Gpu | None:
        return self.task.gpu

    @property
    def exporters(self) -> Mapping[str, Exporter]:
        return {SOURCE_ARTIFACT: lambda read: read(SOURCE_ARTIFACT)}

    def starters(self) -> Mapping[str, Candidate]:
        return self.task.starters() or {"A blank": Candidate.of(SOURCE_ARTIFACT, _BLANK)}

    def read(self, path: Path) -> Candidate:
        modules = read_with_local_imports(path)
        return Candidate(modules.entry, headers_beside(path, modules.files))

    def assemble(self, files: Mapping[str, str]) -> Candidate:
        if not (modules := {name: files[name] for name in files if name.endswith(".py")}):
            raise InputError("a candidate needs a .py file that defines ModelNew")
        return Candidate(main_file(modules), files)

    def name_for(self, text: str) -> str:
        return SOURCE_ARTIFACT

    def spaces(self, given: Candidate | None) -> Sequence[Space]:
        """A search needs times, and so code that really runs here."""
        task = self.task
        sources = [given] if given else [*filter(task.can_time, task.starters().values())]
        if not sources:
            raise InputError(
                f"{self.subject} has no starter that can be timed on the {task.device}. Give a "
                "candidate with --from, or let a model write one with --proposer llm"
            )
        if given and Languages.of(given).needs_gpu and not task.gpu_for(given):
            raise InputError(f"a search needs times, and {given.entry} needs its GPU for those")
        return [*map(TunableSource, sources)]

    def levels(self) -> Mapping[str, Space]:
        return {
            title: TunableSource(starter)
            for title, starter in self.task.starters().items()
            if self.task.gpu_for(starter) or not Languages.of(starter).gpu_extension
        }

    def measure_runtimes(self, watch: Progress) -> dict[str, Any]:
        from verification.tasks.operators.measurements import measure_runtimes

        return measure_runtimes(self.task, watch)

    def warm_up(self) -> None:
        importlib.import_module("verification.tasks.operators.examination")

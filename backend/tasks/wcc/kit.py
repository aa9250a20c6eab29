"""The `wcc` task's files, and where its search looks."""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from backend.tasks.hardware import HardwareOptions
from backend.tasks.kit import Prompter, Search, Space, TaskKit, artifact_exporters
from backend.tasks.tunables import TunableSource
from backend.tasks.wcc.prompt import prompter_for
from storage import location
from verification.core.candidate import Candidate
from verification.cuda.compile import DEFAULT_ARCHITECTURE
from verification.tasks.wcc import PTX_ARTIFACT, SOURCE_ARTIFACT
from verification.tasks.wcc.levels import LEVELS, levels_for, preset
from verification.tasks.wcc.options import WccOptions
from verification.tasks.wcc.own_files import describe_graph, reading_of_own_graph
from verification.tasks.wcc.task import WccTask


class WccKit(TaskKit):
    task: WccTask
    uploads = "A .cu file, with the headers that it includes"
    exporters = artifact_exporters(SOURCE_ARTIFACT, PTX_ARTIFACT)

    def __init__(self, options: WccOptions, hardware: HardwareOptions) -> None:
        self.task = WccTask(options, location.home() / "cache", hardware.finder)
        self.search = _Search(self.task)

    @cached_property
    def prompter(self) -> Prompter:
        return prompter_for(self.task)

    @property
    def workload(self) -> str:
        return describe_graph(self.task.options)

    def starters(self) -> Mapping[str, Candidate]:
        return {title: preset(level) for level, title in LEVELS.items()}

    def name_for(self, text: str) -> str:
        return SOURCE_ARTIFACT

    def read_inputs(self) -> str:
        return self.workload if reading_of_own_graph(self.task.options) else ""

    def warm_up(self) -> None:
        importlib.import_module("verification.tasks.wcc.examination")


@dataclass
class _Search(Search):
    task: WccTask

    def levels(self) -> Mapping[str, Space]:
        gpu, last = self.task.gpu, list(LEVELS).index(self.task.options.level)
        runnable = levels_for(gpu.architecture if gpu else DEFAULT_ARCHITECTURE)
        return {level: TunableSource(preset(level)) for level in runnable[: last + 1]}

    def spaces(self, given: Candidate | None) -> Sequence[Space]:
        """A person's own source, if it marks any constant; otherwise the levels."""
        is_preset = given and any(TunableSource(preset(each)).knobs_of(given) for each in LEVELS)
        if given and not is_preset and (own := TunableSource(given)).knobs:
            return [own]
        return super().spaces(given)

"""The `wcc` task's files, and where its search looks."""

import importlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from backend.tasks.hardware import HardwareOptions
from backend.tasks.kit import Exporter, Progress, Space, TaskKit
from backend.tasks.tunables import TunableSource
from backend.tasks.wcc.prompt import WccCoach
from storage import location
from verification.core.candidate import Candidate
from verification.cuda.compile import DEFAULT_ARCHITECTURE
from verification.cuda.gpu import Gpu
from verification.cuda.includes import main_file, read_with_includes
from verification.tasks.wcc.artifacts import PTX_ARTIFACT, SOURCE_ARTIFACT
from verification.tasks.wcc.levels import LEVELS, levels_for, preset
from verification.tasks.wcc.options import WccOptions
from verification.tasks.wcc.task import WccTask


class WccKit(TaskKit):
    task: WccTask
    subject, has_runtimes = "wcc", True
    uploads = "A .cu file, with the headers that it includes"

    def __init__(self, options: WccOptions, hardware: HardwareOptions) -> None:
        self.task = WccTask(options, location.home() / "cache", hardware.finder)
        self.coach = WccCoach(self.task)

    @property
    def gpu(self) -> Gpu | None:
        return self.task.gpu

    @property
    def exporters(self) -> Mapping[str, Exporter]:
        return {
            SOURCE_ARTIFACT: lambda read: read(SOURCE_ARTIFACT),
            PTX_ARTIFACT: lambda read: read(PTX_ARTIFACT),
        }

    def read(self, path: Path) -> Candidate:
        return read_with_includes(path)

    def assemble(self, files: Mapping[str, str]) -> Candidate:
        return Candidate(main_file(files), files)

    def name_for(self, text: str) -> str:
        return SOURCE_ARTIFACT

    def spaces(self, given: Candidate | None) -> Sequence[Space]:
        """A person's own source, if it marks any constant; otherwise the levels."""
        is_preset = given and any(TunableSource(preset(each)).knobs_of(given) for each in LEVELS)
        if given and not is_preset and (own := TunableSource(given)).knobs:
            return [own]
        return list(self.levels().values())

    def levels(self) -> Mapping[str, Space]:
        gpu, last = self.task.gpu, list(LEVELS).index(self.task.options.level)
        runnable = levels_for(gpu.architecture if gpu else DEFAULT_ARCHITECTURE)
        return {level: TunableSource(preset(level)) for level in runnable[: last + 1]}

    def measure_runtimes(self, watch: Progress) -> dict[str, Any]:
        from verification.tasks.wcc.runtimes import measure_runtimes

        return measure_runtimes(self.task, watch)

    def warm_up(self) -> None:
        importlib.import_module("verification.tasks.wcc.examination")

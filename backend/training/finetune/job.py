"""The job that tunes a model and exports it. It goes on from the stages that are finished."""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from backend.runtime.context import JobContext
from backend.runtime.errors import JobFailedError
from backend.training.finetune.folder import REPORT, Finished, key_of
from backend.training.finetune.plan import Plan
from backend.training.finetune.report import TITLES, write_report
from backend.training.finetune.stage_runner import StageRunner, ToolError
from backend.training.finetune.stages import Stage, Stages
from backend.training.finetune.tools import CHECKED_FAMILIES, INSTALL_HINT
from storage.files.blob_store import write_whole

_GIGABYTE = 2**30
# For each parameter. Q4NX has its embeddings twice, and may need a second GGUF for a while.
_BYTES = {"download": 2, "merged": 2, "f16": 2, "quantized": 1.1, "q4nx": 2.2}


def run(context: JobContext) -> None:
    plan = Plan(context.store, context.job.settings)
    with plan.folder.alone():
        _Tuning(context, plan).run()


class _Tuning:
    def __init__(self, context: JobContext, plan: Plan) -> None:
        self._context, self._plan = context, plan
        self._done: dict[str, Finished] = {}
        self._runner = StageRunner(context, plan.folder.path / "logs", self._advance)
        self._stages = Stages(context, plan, self._runner, self._done, self._advance).all()
        self._is_checked = False

    def run(self) -> None:
        context, plan = self._context, self._plan
        self._publish()
        with closing(self._runner):
            for stage in self._stages:
                title, key = TITLES[stage.name], self._key_of(stage)
                if earlier := plan.folder.finished(stage.name, key):
                    self._done[stage.name] = earlier
                    context.log(f"{title}: finished earlier.")
                else:
                    self._do(stage, key)
                    context.log(f"{title}: {self._done[stage.name].seconds:,.1f} s")
                self._advance(0)
                report = self._publish()
        write_whole(plan.folder.path / REPORT, report, plan.folder.path)
        context.message = f"{plan.name} is in {plan.folder.path}"

    def _do(self, stage: Stage, key: str) -> None:
        folder = self._plan.folder
        if stage.name != "data" and not self._is_checked:
            self._context.message, base = (
                "checking the tools and the disk",
                self._done["data"].facts["base"],
            )
            check_disk(self._plan, base["parameters"])
            check_tools(self._plan, base, self._runner)
            self._is_checked = True
        self._context.message, started = TITLES[stage.name], time.monotonic()
        try:
            facts = stage.work(folder.begin(stage.name))
        except (JobFailedError, OSError) as error:
            raise JobFailedError(f"{TITLES[stage.name]}: {error}") from None
        self._done[stage.name] = folder.seal(stage.name, key, time.monotonic() - started, facts)

    def _key_of(self, stage: Stage) -> str:
        """The key covers the stage's input files, so redoing a stage also redoes the later ones."""
        if stage.name == "train":
            return self._plan.training_key
        return key_of(stage.inputs, self._done[stage.after].outputs if stage.after else None)

    def _advance(self, share: float) -> None:
        self._context.progress = min((len(self._done) + share) / len(self._stages), 1)

    def _publish(self) -> bytes:
        report = write_report(self._plan, self._done, [each.name for each in self._stages])
        content = json.dumps(report, indent=2, allow_nan=False).encode() + b"\n"
        self._context.store.artifacts.attach(self._context.job, REPORT, content)
        return content


def check_tools(plan: Plan, base: Mapping[str, Any], runner: StageRunner) -> None:
    try:
        with tempfile.TemporaryDirectory() as folder:  # It must know the model and its tokenizer.
            runner.call("modelling:save_without_weights", plan.base, Path(folder))
            flags = (
                folder,
                "--vocab-only",
                "--outtype",
                "f16",
                "--outfile",
                Path(folder, "vocabulary.gguf"),
            )
            runner.run("convert_hf_to_gguf", [sys.executable, "-B", plan.llama_cpp.script, *flags])
        runner.run("llama-server", [plan.llama_cpp.server, "--version"])
        runner.run("llama-quantize", [plan.llama_cpp.quantize, "--help"], sign="usage:")
        if plan.converter:
            loading = [*plan.converter.python, "-c", "from q4nx import create_converter"]
            runner.run("q4nx", loading, plan.converter.root)
    except ToolError as error:
        fix = INSTALL_HINT if "No module named" in str(error) else "A newer version of it may do"
        state = "it cannot go on" if plan.folder.recorded("train") else "nothing was trained"
        raise JobFailedError(f"{state}, as {error}. {fix}") from None
    if plan.converter:
        if base["family"] not in CHECKED_FAMILIES:
            raise JobFailedError(
                f"Q4NX can be checked for {', '.join(CHECKED_FAMILIES)}, and not for "
                f"{base['family']}; use --formats gguf"
            )
        plan.converter.own_type(base["family"])


def check_disk(plan: Plan, parameters: int) -> None:
    """The download counts too, as a model's cache is usually on the same disk."""
    parts = _BYTES | {"q4nx": _BYTES["q4nx"] * bool(plan.converter)}
    parts["download"] *= not (Path(plan.base).is_dir() or plan.folder.recorded("train"))
    present = sum(file.stat().st_size for file in plan.folder.path.rglob("*") if file.is_file())
    needed, free = (
        parameters * sum(parts.values()) - present,
        shutil.disk_usage(plan.folder.path).free,
    )
    if needed > free:
        raise JobFailedError(
            f"it needs {needed / _GIGABYTE:,.1f} GB of disk in {plan.folder.path.parent}, and "
            f"{free / _GIGABYTE:,.1f} GB is free. Free some, or move KERNELFORGE_HOME"
        )

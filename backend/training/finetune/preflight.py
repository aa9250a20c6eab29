"""Finds, before any training, what would make a later stage fail."""

import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from backend.runtime.errors import JobFailedError
from backend.training.finetune.npu import CHECKED_FAMILIES
from backend.training.finetune.plan import Plan
from backend.training.finetune.stage_runner import StageRunner, ToolError
from backend.training.finetune.tools import INSTALL_HINT

_GIGABYTE = 2**30
# For each parameter. Q4NX has its embeddings twice, and may need a second GGUF for a while.
_BYTES = {"download": 2, "merged": 2, "f16": 2, "quantized": 1.1, "q4nx": 2.2}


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

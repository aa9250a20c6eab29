"""`tune-report.json`, and what the command and the page say from it."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from backend.catalog import TASKS
from backend.training.finetune.folder import REPORT, Finished, sha256_of

if TYPE_CHECKING:
    from backend.training.finetune.plan import Plan
    from storage.store import Store

ADAPTER, MERGED = "adapter", "merged"
TITLES = {
    "data": "Check the data",
    "train": "LoRA adapter",
    "merge": "Merge",
    "probe": "Probe",
    "f16": "f16 GGUF",
    "quantize": "Quantize",
    "probe_gguf": "Probe the GGUF",
    "q4nx": "Q4NX",
}
SIDES = {"base": "Base", "tuned": "Tuned", "gguf": "Quantized GGUF"}

_PORT = 8080


def write_report(plan: "Plan", done: Mapping[str, Finished], stages: list[str]) -> dict[str, Any]:
    """Write the report for the stages that have finished."""
    facts = {name: done[name].facts if name in done else {} for name in TITLES}
    answers, data = {**facts["probe"], **facts["probe_gguf"]}, plan.options.data
    probes = [
        {"question": question, **{side: answers[side][place] for side in SIDES if side in answers}}
        for place, question in enumerate(answers.get("questions", ()))
    ]
    counts = {key: facts["data"].get(key) for key in ("rows", "cut_off")}
    return {
        "name": plan.name,
        "base": plan.base,
        "data": data and data.name,
        "epochs": None if plan.adapter else plan.options.epochs,
        "sample": probes[0]["tuned"]["text"] if probes else None,
        "timings": {name: each.seconds for name, each in done.items()},
        "outputs": {name: file for each in done.values() for name, file in each.outputs.items()},
        "stages": stages,
        "folder": str(plan.folder.path),
        "data_check": data and counts | {"sha256": sha256_of(data)},
        "adapter": plan.adapter and str(plan.adapter),
        "task": plan.origin and plan.origin.task,
        "training": facts["train"] or None,
        "probes": probes,
        "gguf": (facts["quantize"] and {"file": plan.gguf(plan.options.quant), **facts["quantize"]})
        or None,
        "q4nx": facts["q4nx"] or None,
    }


def report_of(store: "Store", job_id: int) -> dict[str, Any] | None:
    if not store.artifacts.job_has(job_id, REPORT):
        return None
    report: dict[str, Any] = json.loads(store.artifacts.read_of_job(job_id, REPORT))
    return report


def monitor_name(name: str) -> str:
    """No run of `train` can have it."""
    return f"{name} (tune)"


def serving_commands(report: Mapping[str, Any]) -> list[str]:
    gguf = shlex.quote(str(Path(report["folder"], report["gguf"]["file"])))
    problem = (
        report["task"] if report["task"] in TASKS and not TASKS[report["task"]].problems else "TASK"
    )
    return [
        f"llama-server -m {gguf} --host 127.0.0.1 --port {_PORT} --jinja",
        f"kernelforge loop --problem {problem} --base-url http://127.0.0.1:{_PORT}/v1",
    ]


def describe_attempt(attempt: Mapping[str, Any]) -> str:
    start = f"From the {attempt['input']} file"
    if "error" in attempt:
        return f"{start}, {attempt['error']}."
    if attempt["passed"]:
        return (
            f"{start}, all {attempt['matrices']} matrices match the merged weights, with a "
            f"relative error of at most {attempt['largest_error']:.3f}."
        )
    return (
        f"{start}, the converter corrupted or left out {attempt['failed']} tensors, such as "
        f"{attempt['failed_names'][0]}, so that output was thrown away."
    )

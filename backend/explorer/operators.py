"""Compiles an operator's problem to ONNX, and its candidate to device code."""

import json
from dataclasses import replace
from typing import Any

from backend.explorer.iree import explore_script
from backend.explorer.machine_code import assemble, read_amd_assembly
from backend.explorer.pipeline import Pipeline
from verification.cuda.device_code.nvidia import entries_in
from verification.cuda.steps import Files, Step, Tool
from verification.cuda.toolchain import ToolchainError
from verification.tasks.operators import machine
from verification.tasks.operators.device_code import device_step
from verification.tasks.operators.extensions import CUDA_FILE, HIP_FILE, device_request, source_of
from verification.tasks.operators.languages import Languages, is_hip
from verification.tasks.operators.problem import PROBLEM_FILE, Problem
from verification.tasks.operators.resources import REPORT, triton_report

_EXPORT = """import torch

import _problem as problem

model = problem.Model(*getattr(problem, "get_init_inputs", list)()).eval()
torch.onnx.export(model, tuple(problem.get_inputs()), "model.onnx")
"""


def explore_problem(pipeline: Pipeline, problem: Problem) -> None:
    files = {"export.py": _EXPORT.encode(), PROBLEM_FILE: problem.source.encode()}
    explore_script(pipeline, "export.py", files)


def explore_candidate(pipeline: Pipeline, main: str, files: Files, languages: Languages) -> None:
    """A candidate's kernels are those that one call on the problem's inputs launches."""
    title, report_name = "Triton" if languages.triton else "Sources", pipeline.name_for(".json")
    with pipeline.finding_tools(title):
        if not languages.needs_gpu:
            raise ToolchainError("it has no Triton, CUDA or HIP kernel")
        machine.require("torch", *["triton"] * languages.triton)
    orders = {"entry": main, "arch": pipeline.target.name, "uses_triton": languages.triton}
    *command, role, arguments = machine.guest_command("ahead_of_time", json.dumps(orders))
    grants = machine.grants_for(None)
    tool = Tool(command, machine.versions(), grants.readable, grants.environment)

    def renamed(written: Files) -> Files:
        report = triton_report(written)
        if report.get("refused") or not (report.get("kernels") or report.get("extensions")):
            raise ValueError(_reason(report))
        stages = {name: written[name] for name in written if name != REPORT}
        return {report_name: written[REPORT]} | {
            pipeline.name_for("." + name.removeprefix("compiled/")): stages[name] for name in stages
        }

    made = pipeline.run(title, Step(tool, [role, arguments], files, ["compiled/*"]), renamed)
    report = json.loads(made[report_name])
    for kernel in report["kernels"]:
        name = pipeline.name_for(f".{kernel['stem']}{'.s' if pipeline.target.is_amd else '.ptx'}")
        _finish(pipeline, name, made[name], main, kernel["shared_bytes"])
    for number, request in enumerate(report["extensions"], 1):
        if for_gpu := device_request(request):
            _compile_extension(pipeline, number, for_gpu, files)


def _compile_extension(pipeline: Pipeline, number: int, request: Any, files: Files) -> None:
    is_amd = pipeline.target.is_amd
    title, suffix, main = ("Assembly", ".s", HIP_FILE) if is_amd else ("PTX", ".ptx", CUDA_FILE)
    name = pipeline.name_for(f".{number}{suffix}")
    with pipeline.finding_tools(title):
        if is_hip(source_of(request, "cuda")) != is_amd:
            raise ToolchainError("HIP compiles only for a gfx target here, and CUDA only for sm_")
        step = device_step(request, files, pipeline.target.name, name)
    pipeline.keep({f"{number}.{main}": str(step.inputs[main]).encode()})
    _finish(pipeline, name, pipeline.run(title, step)[name], f"{number}.{main}", None, alias=main)


def _finish(
    pipeline: Pipeline,
    name: str,
    code: bytes,
    source: str,
    shared_bytes: int | None,
    alias: str = "",
) -> None:
    modules, before = pipeline.found.modules, len(pipeline.found.modules)
    if pipeline.target.is_amd:
        read_amd_assembly(pipeline, name, code, source=source, dynamic_bytes=shared_bytes or 0)
    else:
        symbols = entries_in(code.decode(errors="replace"))
        dynamic = None if shared_bytes is None else dict.fromkeys(symbols, shared_bytes)
        # Triton writes PTX for the assembler that it brings.
        tools = (
            None if dynamic is None else machine.package_folder("triton") / "backends/nvidia/bin"
        )
        assemble(pipeline, name, code, source=source, dynamic_bytes=dynamic, tools=tools)
    modules[before:] = [replace(each, source_alias=alias or source) for each in modules[before:]]


def _reason(report: Any) -> str:
    match report.get("refused") or report.get("error"):
        case {"text": text, "file": str(file), "line": line}:
            return f"{file}, line {line}: {text}"
        case {"text": text}:
            return str(text)
    return "it launches no kernel"

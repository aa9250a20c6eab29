"""Compiles a PyTorch script to ONNX, and through IREE to PTX or AMD's assembly."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from backend.explorer.machine_code import assemble, read_amd_assembly
from backend.explorer.onnx_files import exported_model
from backend.explorer.pipeline import Pipeline
from verification.cuda.steps import Files, Step, Tool
from verification.cuda.toolchain import ToolchainError, installed_versions
from verification.sandbox import python_paths

_DISTRIBUTION, _PHASE, _DUMPS = "iree-base-compiler", "executable-targets", "dumped"
_SHARED_BYTES = re.compile(r"workgroup_local_memory = (\d+)")
_HOPPER_NOTE = (
    "IREE has no sm_90 target, so its PTX for sm_80 was assembled for sm_90. This is Ampere-style "
    "code, with none of Hopper's new instructions."
)
_TENSOR_CORE_NOTE = (
    "IREE picks a matrix instruction that {0} lacks, and crashes. So its PTX for sm_60 was "
    "assembled for {0}, and uses no tensor core."
)
_PACKAGES = ("torch", "onnx", "onnxscript", "iree-base-compiler")
INSTALL_HINT = 'In the checkout: pip install ".[explore]"'


def explore_script(pipeline: Pipeline, script: str, files: Files) -> None:
    with pipeline.finding_tools("ONNX"):
        python = python_with("torch", "onnx", "onnxscript")
    model = pipeline.run("ONNX", Step(python, [script], files, ["*"]), exported_model)
    explore_model(pipeline, model)


def explore_model(pipeline: Pipeline, model: Files) -> None:
    with pipeline.finding_tools("MLIR"):
        python = python_with("onnx", _DISTRIBUTION)
    name = f"{pipeline.stem}.mlir"
    arguments = ["-m", "iree.compiler.tools.import_onnx", f"./{next(iter(model))}", "-o", name]
    imported = pipeline.run("MLIR", Step(python, arguments, model, [name]))
    binary = metadata.distribution(_DISTRIBUTION).locate_file(
        "iree/compiler/_mlir_libs/iree-compile"
    )
    compiler = replace(python, command=[Path(str(binary))])

    lowered = _lower_for_target(pipeline, compiler, imported)
    if b"hal.executable.export" not in next(iter(lowered.values())):
        pipeline.found.note("The model computes nothing at run time, so it has no kernel.")
    elif pipeline.target.is_amd:
        assembly = _translate(
            pipeline, "Assembly", compiler, lowered, {".rocmasm": ".s", ".hsaco": ".hsaco"}
        )
        name = pipeline.name_for(".s")
        read_amd_assembly(pipeline, name, assembly[name])
    else:
        ((name, ptx),) = _translate(pipeline, "PTX", compiler, lowered, {".ptx": ".ptx"}).items()
        assemble(pipeline, name, ptx, dynamic_bytes=_shared_bytes(lowered))


def _lower_for_target(pipeline: Pipeline, compiler: Tool, imported: Files) -> Files:
    def lower(arch: str) -> Files:
        device, flag = ("hip", "rocm") if pipeline.target.is_amd else ("cuda", "cuda")
        name = f"{pipeline.stem}.{arch}.mlir"
        flags = [f"--iree-hal-target-device={device}", f"--iree-{flag}-target={arch}"]
        arguments = [*imported, *flags, f"--compile-to={_PHASE}", "-o", name]
        return pipeline.run(f"MLIR for {arch}", Step(compiler, arguments, imported, [name]))

    arch = pipeline.target.name
    if arch == "sm_90":
        pipeline.found.note(_HOPPER_NOTE)
        return lower("sm_80")
    lowered = lower(arch)
    if arch in ("sm_70", "sm_75") and b"nvvm.mma.sync" in next(iter(lowered.values())):
        pipeline.found.note(_TENSOR_CORE_NOTE.format(arch))
        return lower("sm_60")
    return lowered


def _translate(
    pipeline: Pipeline, title: str, compiler: Tool, lowered: Files, suffixes: dict[str, str]
) -> Files:
    """`suffixes` gives ours for IREE's. It links all of a model's kernels into one file."""

    def renamed(dumped: Files) -> Files:
        files = {pipeline.name_for(suffixes[Path(name).suffix]): dumped[name] for name in dumped}
        if not len(files) == len(dumped) == len(suffixes):
            raise ValueError(f"IREE wrote {len(dumped)} files of code, not {len(suffixes)}")
        return files

    flags = [f"--compile-from={_PHASE}", f"--iree-hal-dump-executable-files-to={_DUMPS}"]
    arguments = [*lowered, *flags, "-o", pipeline.name_for(".vmfb")]
    patterns = [f"{_DUMPS}/*{suffix}" for suffix in suffixes]
    return pipeline.run(title, Step(compiler, arguments, lowered, patterns), renamed)


def _shared_bytes(lowered: Files) -> dict[str, int]:
    """IREE asks for its shared memory at the launch, so ptxas knows nothing of it."""
    text = next(iter(lowered.values())).decode(errors="replace")
    _, *parts = re.split(r'hal\.executable\.export public @"?([^\s"]+)', text)
    return {
        re.sub(r"\W", "_", name): int(found[1])
        for name, rest in zip(parts[::2], parts[1::2], strict=True)
        if (found := _SHARED_BYTES.search(rest))
    }


def missing_packages(packages: Sequence[str] = _PACKAGES) -> list[str]:
    return [name for name in packages if not installed_versions(name)]


def python_with(*packages: str) -> Tool:
    if missing := missing_packages(packages):
        raise ToolchainError(f"this needs {', '.join(missing)}. {INSTALL_HINT}")
    versions = installed_versions(*packages)
    return Tool([sys.executable], versions, python_paths(), {"PYTHONUTF8": "1"})

"""Compiles a program, and links it with the emulator in place of CUDA's runtime."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from verification.check.program import Program
from verification.cuda.cache import CompileCache
from verification.cuda.commands import (
    OBJECT,
    TOOL_LIMITS,
    gxx_object,
    host_tool,
    nvcc_object,
    ptx_name,
)
from verification.cuda.compile import CUDA_CALL, CompileError, symbols_in
from verification.cuda.reports import Resources, errors_in, resources_in
from verification.cuda.steps import Built, Step, StepFailedError, candidates_fault, machines_fault
from verification.cuda.toolchain import ToolchainError, find_toolchain
from verification.emulator.build import DeviceCode, build_emulator, build_runtime
from verification.sandbox import Breach
from verification.sandbox.scratch import name_in_scratch

_HERE = Path(__file__).resolve().parent
_HARNESS = [_HERE / "files.cpp", _HERE / "harness.cpp"]  # The last starts when the rest is ready.
# nvcc passes names through a shell, so it sees only a file of ours that includes the real one.
_UNIT, _FLAGS, _SUPPLIED = "kernelforge_unit", "kernelforge_flags", "kernelforge_include"
_MISSING_HEADER = re.compile(r"fatal error: (\S+): No such file")
_FOREIGN_HEADER = re.compile(
    r"""(?: cu(?:blas|dnn|fft|rand|sparse|solver|tensor|pti|file|dss|daProfiler|da_gl|da_egl)
        | n(?:ccl|pp|vrtc|vjpeg|vml|vshmem|vJitLink|vcomp|vcuvid|vToolsExt|vtx3/) | optix | NvInfer
        | helper_(?:cuda|functions|image|math|string|timer) | (?:cutlass|cute|torch|ATen|c10|GL)/
        | mpi\.h | kittens )""",
    re.VERBOSE,
)
_NEEDS_LINKING = re.compile(
    "Unresolved extern function|separate compilation mode|treated as a static definition"
)
_LINK_ERROR = re.compile(
    r"(?:^|: )(?:(?P<file>[^:\n]+):(?P<line>\d+): )?"
    r"(?P<text>undefined reference to .*|multiple definition of [^;\n]*)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Executable:
    path: Path
    emulator: Path
    kernels: Sequence[Resources]


def build_program(program: Program, arch: str, cache: CompileCache) -> Executable:
    """Raises `CompileError` with the first error, or `NotEvaluatedError`."""
    with ThreadPoolExecutor(1 + (os.cpu_count() or 1)) as threads:
        threads.submit(build_runtime, cache, _HARNESS)  # Its errors come again later.
        compile_unit = partial(_compile, program, arch, cache)
        units = list(threads.map(partial(compile_unit, relocatable=False), program.units))
        if shares_names := None in units:
            units = list(threads.map(partial(compile_unit, relocatable=True), program.units))
    built = [each for each in units if each]
    objects = {f"{number}.o": each.paths[OBJECT].read_bytes() for number, each in enumerate(built)}
    symbols = symbols_in(objects, cache)
    imported = {name for name, kind in symbols if kind == "U"}
    imported -= {name for name, kind in symbols if kind != "U"}
    kernels = [kernel for each in built for kernel in resources_in(each.log)]
    code = DeviceCode(
        [each.text(ptx_name(_UNIT)) for each in built if ptx_name(_UNIT) in each.paths],
        list(program.files),
        {each.symbol: each.registers for each in kernels},
        sorted(filter(CUDA_CALL.fullmatch, imported)),
        shares_names,
        checks=True,
    )
    emulator = build_emulator(code, cache, _HARNESS)
    return Executable(_link(program, objects, emulator, cache), emulator, kernels)


def _compile(
    program: Program, arch: str, cache: CompileCache, name: str, *, relocatable: bool
) -> Built | None:
    """None if its device code refers to another file's, which takes separate compilation."""
    main = _UNIT + (Path(name).suffix.lower() if name.lower().endswith((".cu", ".c")) else ".cpp")
    files = program.files | _supplied_headers() | {_FLAGS: _flags(program)}
    files[main] = f'#include "{name}"\n'
    step = gxx_object(main, files, f"@{_FLAGS}")
    if main.endswith(".cu"):
        step = nvcc_object(main, files, arch, f"@{_FLAGS}", relocatable=relocatable)

    @machines_fault("the compiler fails even on an empty file")
    def control() -> None:
        replace(step, inputs={main: "", _FLAGS: ""}).run(cache, TOOL_LIMITS)

    with candidates_fault("the compiler", control, partial(_compile_error, program)):
        try:
            built = step.run(cache, TOOL_LIMITS)
        except StepFailedError as failure:
            if failure.outcome.breach in (Breach.TIME, Breach.MEMORY):
                raise ToolchainError(f"the compiler {failure.reason}, which is our limit") from None
            if relocatable or not _NEEDS_LINKING.search(failure.log):
                raise
            return None
    return None if not relocatable and _NEEDS_LINKING.search(built.log) else built


def _supplied_headers() -> dict[str, str]:
    folder = _HERE / "include"
    paths = (each for each in sorted(folder.rglob("*")) if each.is_file())
    return {f"{_SUPPLIED}/{each.relative_to(folder)}": each.read_text("utf-8") for each in paths}


def _flags(program: Program) -> str:
    """A response file for g++, which also preprocesses for nvcc."""
    around = program.surroundings
    flags = [*(f"-I{each}" for each in around.include_folders), f"-I{_SUPPLIED}"]
    flags += [
        *(f"-D{each}" for each in around.definitions),
        "-DCCCL_DISABLE_NVTX",
        *_openmp(program),
    ]
    return "\n".join(re.sub(r"(\W)", r"\\\1", each) for each in flags)


def _openmp(program: Program) -> list[str]:
    texts = program.sources.files.values()
    return ["-fopenmp"] * any(re.search(r"\bomp\.h|pragma omp\b", each) for each in texts)


def _compile_error(program: Program, failure: StepFailedError) -> Exception:
    missing = _MISSING_HEADER.search(failure.log)
    if missing and _FOREIGN_HEADER.match(missing[1]):
        return ToolchainError(
            f"the header {missing[1]} is not here. If it needs no library, name its folder with -I"
        )
    log = "\n".join(row for row in failure.log.splitlines() if not _is_noise(row))[:8192]
    ptx = failure.outcome.files.get(ptx_name(_UNIT), b"").decode(errors="replace")
    errors = errors_in(log, ptx, *program.files)
    if not errors:
        return CompileError(f"the compiler {failure.reason}: {log.strip()[-300:]}", None, log)
    place, text = errors[0]
    return _error_at(program, place or ("", 0), text, log)


def _is_noise(row: str) -> bool:
    return _UNIT in row and "ptxas" not in row


def _error_at(program: Program, place: Sequence[str | int], text: str, log: str) -> CompileError:
    name, line = name_in_scratch(str(place[0])), int(place[1] or 0)
    if name not in program.files:
        return CompileError(text, None, log)
    shown = program.shown(name)
    return CompileError(f"{shown}, line {line}: {text}", {"file": shown, "line": line}, log)


def _link(program: Program, objects: dict[str, bytes], emulator: Path, cache: CompileCache) -> Path:
    """The executable finds the emulator by its whole path."""
    tool = host_tool(find_toolchain().cxx)
    arguments = [*objects, str(emulator), "-pthread", "-ldl", *_openmp(program), "-o", "program"]
    step = Step(replace(tool, readable=[*tool.readable, emulator]), arguments, objects, ["program"])

    def explain(failure: StepFailedError) -> Exception:
        if not (error := _LINK_ERROR.search(failure.log)):
            return ToolchainError(f"the linker {failure.reason}: {failure.log.strip()[-300:]}")
        text = "the program has no main function" if error["text"].endswith("`main'") else ""
        place = error["file"] or "", error["line"] or 0
        return _error_at(program, place, text or error["text"], failure.log[:8192])

    with candidates_fault("the linker", lambda: None, explain):  # Its message is the control.
        return step.run(cache, TOOL_LIMITS).paths["program"]

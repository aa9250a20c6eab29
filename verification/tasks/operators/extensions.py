"""Builds what a candidate asks `load_inline` for, in a sandbox of the build's own."""

import json
import platform
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from verification.cuda.cache import CompileCache
from verification.cuda.compile import CompileError
from verification.cuda.gpu import Gpu
from verification.cuda.steps import Step, StepFailedError, Tool, candidates_fault
from verification.cuda.toolchain import ToolchainError, find_toolchain
from verification.sandbox import Limits
from verification.tasks.operators.machine import (
    grants_for,
    guest_command,
    hipkittens,
    require,
    torch_version,
)

Request = Mapping[str, Any]

CPP_FILE, CUDA_FILE, HIP_FILE = "main.cpp", "cuda.cu", "hip.hip"

# What `load_inline` puts before each source.
_IMPLICIT_HEADERS = {
    CPP_FILE: ["torch/extension.h"],
    CUDA_FILE: ["torch/types.h", "cuda.h", "cuda_runtime.h"],
}
_REQUEST, _LOG = "_request.json", "build.log"
_TOOLS_BROKEN = 70
_MEMORY_BYTES = 8 * 2**30
_ERROR = re.compile(
    r"^(\S+?)(?::(\d+):\d+|\((\d+)\)): (?:fatal |catastrophic )?error[^:]*: (.*)", re.M
)
_HEADER_REMEDIES = {
    "kittens": "name HipKittens' folder in KERNELFORGE_HIPKITTENS",
    "Python.h": "install python3-dev",
}
_MISSING_HEADER = re.compile(
    r"error: '?((?:Python|omp|cu[a-z]|nv|hip|roc|thrust|kittens|ATen/hip|c10/hip|ck)[\w/.]*?"
    r"\.(?:h|hpp|cuh))'?(?:: No such file| file not found)"
)


def limits_for(seconds: float) -> Limits:
    return Limits(seconds, _MEMORY_BYTES, processes=64, disk_bytes=2**30)


def build_extension(
    request: Request, files: Mapping[str, str], gpu: Gpu | None, seconds: float, cache: CompileCache
) -> Path:
    """`files` are the candidate's. Raises `RejectedError` with the compiler's first error."""
    require("ninja", "setuptools")
    if not shutil.which("g++"):
        raise ToolchainError("g++ is missing. Install it: apt install g++")
    if request.get("cuda_sources") and gpu and not gpu.amd_target:
        find_toolchain()
    is_hip_as_cpp = gpu and gpu.amd_target and device_request(request) not in (None, request)
    compiler = {"CXX": shutil.which("hipcc") or "/opt/rocm/bin/hipcc"} if is_hip_as_cpp else {}
    headers = {name: text for name, text in files.items() if not name.endswith(".py")}
    included = [
        *(request.get("extra_include_paths") or ()),
        *(f"{x}/include" for x in hipkittens()),
    ]
    text = json.dumps({**request, "extra_include_paths": included})
    orders = json.dumps({"request_file": _REQUEST, "broken_code": _TOOLS_BROKEN})
    # The host's name stands for its processor, which -march=native builds for.
    version = [torch_version(), platform.node(), platform.python_version(), gpu and gpu.name]
    grants = grants_for(gpu)
    environment = {**grants.environment, **compiler}
    tool = Tool(guest_command("build", orders), version, grants.readable, environment)

    def explain(failure: StepFailedError) -> Exception:
        log = failure.outcome.files.get(_LOG, b"").decode(errors="replace") or failure.log[-8192:]
        if failure.outcome.exit_code == _TOOLS_BROKEN:
            return ToolchainError(f"no extension can be built: {log[-300:]}")
        return first_error(log, request, files)

    step = Step(tool, [], {**headers, _REQUEST: text}, ["built/*.so", _LOG])
    with candidates_fault("the compiler", lambda: None, explain):  # Its exit code is the control.
        paths = step.run(cache, limits_for(seconds)).paths
    return next(paths[name] for name in paths if name != _LOG)


def device_request(request: Request) -> Request | None:
    """HIP is often given as C++, for hipcc to compile. None if it has no device code."""
    if request.get("cuda_sources"):
        return request
    as_hip = {
        "cuda_sources": source_of(request, "cpp"),
        "extra_cuda_cflags": request.get("extra_cflags"),
    }
    return {**request, **as_hip} if "__global__" in source_of(request, "cpp") else None


def source_of(request: Request, kind: str) -> str:
    given = request.get(f"{kind}_sources") or ""
    return "\n".join(map(str, given)) if isinstance(given, list) else str(given)


def unit_of(request: Request, name: str) -> str:
    """The file of that name, as `load_inline` would write it."""
    headers = [] if request.get("no_implicit_headers") else _IMPLICIT_HEADERS[name]
    rows = [f"#include <{each}>" for each in headers]
    rows.append(source_of(request, "cpp" if name == CPP_FILE else "cuda"))
    if name == CPP_FILE and (functions := request.get("functions")) is not None:
        wraps = request.get("with_pytorch_error_handling", True)
        form = "torch::wrap_pybind_function({})" if wraps else "{}"
        rows.append("PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {")
        for each in [functions] if isinstance(functions, str) else functions:
            rows.append(f'm.def("{each}", {form.format(each)});')
        rows.append("}")
    return "\n".join(rows)


def first_error(log: str, request: Request, files: Mapping[str, str]) -> Exception:
    if missing := _MISSING_HEADER.search(log):
        advice = "".join(f"; {fix}" for sign, fix in _HEADER_REMEDIES.items() if sign in missing[1])
        return ToolchainError(f"the header {missing[1]} is not on this machine{advice}")
    log = "\n".join(row for row in log.splitlines() if "-isystem" not in row).strip()
    if not (error := _ERROR.search(log)):
        return CompileError(f"the extension does not build: {log[-300:]}", None, log[:8192])
    place = place_in_python(error[1], int(error[2] or error[3]), request, files)
    where = "{file}, line {line}".format(**place) if place else Path(error[1]).name
    return CompileError(f"{where}: {error[4][:500]}", place, log[:8192])


def place_in_python(
    compiled: str, line: int, request: Request, files: Mapping[str, str]
) -> dict[str, object] | None:
    """The line of the Python file, if the source stands there as the compiler got it."""
    kinds = {CPP_FILE: ("cpp", 1), CUDA_FILE: ("cuda", 3), HIP_FILE: ("cuda", 3)}
    kind, added = kinds.get(Path(compiled).name, ("", 0))
    rows = source_of(request, kind).split("\n")
    place = line - 1 - added * (not request.get("no_implicit_headers"))
    if not (0 <= place < len(rows) and rows[place].strip()):
        return None
    twins_before = rows[:place].count(rows[place])
    for name, text in files.items():
        found = [number for number, row in enumerate(text.split("\n"), 1) if row == rows[place]]
        if found[twins_before:]:
            return {"file": name, "line": found[twins_before]}
    return None

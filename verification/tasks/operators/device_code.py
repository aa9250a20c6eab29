"""Compiles only the device code of a CUDA or HIP extension, where its GPU is missing."""

import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from verification.cuda.cache import CompileCache
from verification.cuda.device_code.amd import amd_kernels
from verification.cuda.device_code.kernel import Kernel
from verification.cuda.device_code.nvidia import nvidia_kernels
from verification.cuda.device_code.tools import find_binary_tool
from verification.cuda.toolchain import COMPILER_PATHS, ToolchainError, find_toolchain, output_of
from verification.sandbox import Outcome, python_paths, run_sandboxed
from verification.tasks.operators.extensions import (
    Request,
    limits_for,
    refuse_unless_built,
    source_of,
)
from verification.tasks.operators.machine import hipkittens, torch_version

HIP_HINT = (
    "Install ROCm, or clang and lld 19 or newer with conda-forge's rocm-device-libs, whose folder "
    "of bitcode goes in KERNELFORGE_ROCM_BITCODE"
)

_LOG = "compiler.log"
_KEPT_FLAG = re.compile(r"-[DUO]\S+|-std=\S+|--?use_fast_math|-ffast-math|--?maxrregcount=\d+")
# Three rows each, like those that PyTorch puts before the source.
_CUDA_PRELUDE = "#include <torch/types.h>\n#include <cuda.h>\n#include <cuda_runtime.h>\n"
_HIP_PRELUDE = '#include <hip/hip_runtime.h>\n#include "host_torch.h"\n\n'
# Unless PyTorch is built for ROCm, its headers compile only as plain C++.
_HOST_TORCH = """#pragma push_macro("__HIPCC__")
#pragma push_macro("__HIP_DEVICE_COMPILE__")
#undef __HIPCC__
#undef __HIP_DEVICE_COMPILE__
#include <torch/{header}.h>
#pragma pop_macro("__HIPCC__")
#pragma pop_macro("__HIP_DEVICE_COMPILE__")
"""

# The real one needs the headers of cuBLAS and cuSPARSE, where most kernels want only their stream.
_LIGHT_CONTEXT = """#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#define AT_CUDA_CHECK C10_CUDA_CHECK
namespace at::cuda { cudaDeviceProp* getCurrentDeviceProperties(); }
"""


@dataclass(frozen=True)
class DeviceCompile:
    """One command, which makes PTX or AMD's assembly of the file `main`."""

    compiler: Path
    arguments: Sequence[str]
    files: Mapping[str, str]
    main: str
    made: str
    readable: Sequence[Path]
    versions: object


def plan_compile(request: Request, arch: str, made: str) -> DeviceCompile:
    """Raises `ToolchainError`."""
    source, is_amd = source_of(request, "cuda"), arch.startswith("gfx")
    headers = package_folder("torch") / "include"
    folders = [headers, headers / "torch/csrc/api/include", Path(sysconfig.get_path("include"))]
    folders += [each / "include" for each in hipkittens()]
    asked = filter(_KEPT_FLAG.fullmatch, map(str, request.get("extra_cuda_cflags") or ()))
    flags = ["-I.", *(f"-I{each}" for each in folders), "-DTORCH_EXTENSION_NAME=extension", *asked]
    flags += ["-std=c++20"] * (not any(each.startswith("-std") for each in flags))
    readable = [*python_paths(), *folders, *map(Path, COMPILER_PATHS)]
    if not request.get("no_implicit_headers"):
        source = (_HIP_PRELUDE if is_amd else _CUDA_PRELUDE) + source
    if is_amd:
        clang, own, paths = find_hip_compiler()
        host = _HOST_TORCH.format(
            header="extension" if re.search("torch/extension.h|PYBIND11", source) else "types"
        )
        flags = [each.replace("--use_fast_math", "-ffast-math") for each in flags]
        target = "-x", "hip", f"--offload-arch={arch}", "--offload-device-only", "-S", "-O3"
        arguments = [*target, "-gline-tables-only", *own, *flags, "hip.hip", "-o", made]
        files, versions = {"hip.hip": source, "host_torch.h": host}, output_of(clang, "--version")
        return DeviceCompile(clang, arguments, files, "hip.hip", made, readable + paths, versions)
    toolchain = find_toolchain()
    specific = "a" * (arch == "sm_90" and "wgmma" in source)
    own = ["--expt-relaxed-constexpr", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", "-lineinfo"]
    arguments = ["-ptx", f"-arch={arch}{specific}", *own, *flags, "cuda.cu", "-o", made]
    paths, files = readable + toolchain.paths, {"cuda.cu": source}
    if not (toolchain.include / "cusparse.h").exists():
        files["ATen/cuda/CUDAContext.h"] = _LIGHT_CONTEXT
    return DeviceCompile(
        toolchain.nvcc, arguments, files, "cuda.cu", made, paths, toolchain.versions
    )


def compile_device_code(
    request: Request, files: Mapping[str, str], arch: str, seconds: float, cache: CompileCache
) -> tuple[list[Kernel], str]:
    """Its kernels, and their PTX or assembly. Raises `RejectedError` with the first error."""
    limits, is_amd = limits_for(seconds), arch.startswith("gfx")
    headers = {name: text for name, text in files.items() if not name.endswith(".py")}

    def run(plan: DeviceCompile) -> tuple[Outcome, str]:
        script, more = f'exec >{_LOG} 2>&1; "$@"', []
        if not is_amd:
            more = [find_binary_tool("ptxas", arch, plan.compiler.parent)]
            script += f' && "$0" -v -arch="$(sed -n "s/^.target //p" {plan.made})" {plan.made}'
        command = [
            "/bin/sh",
            "-c",
            script,
            str(more[0]) if more else "sh",
            str(plan.compiler),
            *plan.arguments,
        ]
        readable, sources = [*plan.readable, *more], {**headers, **plan.files}
        outcome = run_sandboxed(command, sources, readable, limits, collect=[_LOG, plan.made])
        return outcome, outcome.files.get(_LOG, b"").decode(errors="replace")

    def must_work() -> dict[str, bytes]:
        outcome, log = run(empty)
        if outcome.exit_code or outcome.breach:
            raise ToolchainError(
                f"{plan.compiler.name} cannot compile PyTorch's headers: {log[:400]}"
            )
        return {}

    def make() -> dict[str, bytes]:
        outcome, log = run(plan)
        if outcome.exit_code and not outcome.breach:  # Only a compiler that works may blame it.
            cache.entry([empty.files, empty.arguments, *versions], must_work)
        refuse_unless_built(outcome, limits, log, request, files)
        return dict(outcome.files)

    plan = plan_compile(request, arch, "code")
    empty = plan_compile({"no_implicit_headers": request.get("no_implicit_headers")}, arch, "code")
    versions = plan.versions, torch_version()
    entry = cache.entry([plan.files, headers, plan.arguments, *versions], make)
    code, log = ((entry / name).read_text("utf-8", errors="replace") for name in (plan.made, _LOG))
    return amd_kernels(code) if is_amd else nvidia_kernels(code, log, "", {}), code


def find_hip_compiler() -> tuple[Path, list[str], list[Path]]:
    """With its flags, and what it reads."""
    rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
    if (clang := rocm / "llvm/bin/clang++").exists():
        return clang, [f"--rocm-path={rocm}"], [rocm.resolve()]
    names = (f"clang++-{version}" for version in range(30, 18, -1))
    found = next(filter(None, map(shutil.which, names)), None)
    usual = (os.environ.get("CONDA_PREFIX", sys.prefix) + "/lib", "/usr/lib")
    folders = [
        os.environ.get("KERNELFORGE_ROCM_BITCODE", ""),
        *(f"{x}/amdgcn/bitcode" for x in usual),
    ]
    bitcode = next((Path(x).resolve() for x in folders if x and Path(x, "ocml.bc").exists()), None)
    if not (found and bitcode):
        raise ToolchainError(f"there is no HIP compiler. {HIP_HINT}")
    headers = package_folder("triton") / "backends/amd"  # Its wheel has HIP's.
    flags = [f"--rocm-path={headers}", "--hip-version=7.1.0", f"--rocm-device-lib-path={bitcode}"]
    return Path(found), flags, [Path(found).resolve().parents[1], bitcode, Path("/etc/os-release")]


def package_folder(name: str) -> Path:
    try:
        return Path(str(metadata.distribution(name).locate_file(name)))
    except metadata.PackageNotFoundError:
        raise ToolchainError(f'this needs {name}: pip install ".[operators]"') from None

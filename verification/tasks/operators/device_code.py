"""Compiles only the device code of a CUDA or HIP extension, where its GPU is missing."""

import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from verification.cuda.cache import CompileCache
from verification.cuda.commands import nvcc_ptx, ptxas
from verification.cuda.device_code.amd import amd_kernels
from verification.cuda.device_code.kernel import Kernel
from verification.cuda.device_code.nvidia import nvidia_kernels
from verification.cuda.steps import Step, Tool, candidates_fault, machines_fault
from verification.cuda.toolchain import COMPILER_PATHS, ToolchainError, find_toolchain, output_of
from verification.sandbox import python_paths
from verification.tasks.operators.extensions import (
    CUDA_FILE,
    HIP_FILE,
    Request,
    first_error,
    limits_for,
    source_of,
)
from verification.tasks.operators.machine import hipkittens, package_folder, torch_version

HIP_HINT = (
    "Install ROCm, or clang and lld 19 or newer with conda-forge's rocm-device-libs, whose folder "
    "of bitcode goes in KERNELFORGE_ROCM_BITCODE"
)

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


def device_step(request: Request, others: Mapping[str, str | bytes], arch: str, made: str) -> Step:
    """It makes PTX or AMD's assembly. `others` may be included. Raises `ToolchainError`."""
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
        arguments = [*target, "-gline-tables-only", *own, *flags, HIP_FILE, "-o", made]
        tool = Tool([clang], [output_of(clang, "--version"), torch_version()], readable + paths)
        return Step(tool, arguments, {**others, HIP_FILE: source, "host_torch.h": host}, [made])
    files = {**others, CUDA_FILE: source}
    if not (find_toolchain().include / "cusparse.h").exists():
        files["ATen/cuda/CUDAContext.h"] = _LIGHT_CONTEXT
    step = nvcc_ptx(CUDA_FILE, files, arch, ["-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", *flags], made)
    version, readable = [step.tool.version, torch_version()], [*readable, *step.tool.readable]
    return replace(step, tool=replace(step.tool, version=version, readable=readable))


def compile_device_code(
    request: Request, files: Mapping[str, str], arch: str, seconds: float, cache: CompileCache
) -> tuple[list[Kernel], str]:
    """The kernels, and their PTX or assembly. Raises `RejectedError` with the first error."""
    limits, is_amd = limits_for(seconds), arch.startswith("gfx")
    headers = {name: text for name, text in files.items() if not name.endswith(".py")}

    def build(step: Step) -> tuple[list[Kernel], str]:
        code = step.run(cache, limits).text("code")
        if is_amd:
            return amd_kernels(code), code
        assembled = ptxas("code", code, arch, find_toolchain().nvcc.parent).run(cache, limits)
        return nvidia_kernels(code, assembled.log, "", {}), code

    def control() -> None:
        prelude = {"no_implicit_headers": request.get("no_implicit_headers")}
        empty = device_step(prelude, {}, arch, "code")
        with machines_fault(f"{Path(empty.tool.command[0]).name} cannot compile PyTorch's headers"):
            build(empty)

    with candidates_fault(
        "the compiler", control, lambda why: first_error(why.log, request, files)
    ):
        return build(device_step(request, headers, arch, "code"))


def find_hip_compiler() -> tuple[Path, list[str], list[Path]]:
    """The compiler, its flags, and the paths that it reads."""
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

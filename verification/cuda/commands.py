"""The command lines of nvcc, ptxas, nvdisasm and g++, and the rules for their architectures.

Each function raises `ToolchainError` if its tool is missing.
"""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from verification.cuda.cache import CompileCache
from verification.cuda.steps import Step, Tool, machines_fault
from verification.cuda.toolchain import INSTALL_HINT, ToolchainError, find_toolchain, output_of
from verification.sandbox import Limits
from verification.sandbox.limits import MEGABYTE

Sources = Mapping[str, str | bytes]

LIBRARY, OBJECT, HOST_CODE = "library.so", "unit.o", "host.gimple"
TOOL_LIMITS = Limits(seconds=600, memory_bytes=4096 * MEGABYTE)

_LANGUAGE = ("-std=c++17", "-O2", "-lineinfo", "--extended-lambda", "--expt-relaxed-constexpr")
# Host frames stay on the stack, to name a fault's line. With DWARF 5, binutils mistakes its file.
_HOST_LINES = ("-fPIC", "-gdwarf-4", "-g1", "-fno-optimize-sibling-calls")
_ONLY_ON_HOPPER = re.compile(r"wgmma|\bsetmaxnreg\.")
_NATIVE = ("-std=c++17", "-O2", "-fPIC", "-fno-strict-aliasing", "-fvisibility=hidden", "-pthread")
_HEADER_FOLDERS = [Path(__file__).parents[1] / x for x in ("cuda/harness", "emulator/runtime")]
_RELEASE = re.compile(r"release (\d+)\.(\d+)")
_FOR_VOLTA = {
    "ptxas": "pip install nvidia-cuda-nvcc-cu12",
    "nvdisasm": "install CUDA 12, or conda-forge's cuda-nvdisasm=12.9, and put it on the PATH",
}


def ptx_name(main: str) -> str:
    return main.removesuffix(".cu") + ".ptx"


def nvcc_library(main: str, files: Sources, arch: str) -> Step:
    """The step that makes a shared library and its PTX, with ptxas's report in the log."""
    flags = ["-shared", "-cudart", "none", "-Xcompiler", ",".join(_HOST_LINES)]
    flags += ["-Xptxas", "-v", "--keep", f"-arch={arch}", f"-L{find_toolchain().cudart.parent}"]
    arguments = [*_LANGUAGE, *flags, main, "-o", LIBRARY]
    return Step(_nvcc(arch), arguments, files, [LIBRARY, ptx_name(main)])


def nvcc_object(main: str, files: Sources, arch: str, host_flag: str, *, relocatable: bool) -> Step:
    """The step that makes an object and its PTX, with ptxas's report in the log."""
    real = _specific(arch, files)
    flags = [
        f"-gencode=arch={real.replace('sm', 'compute')},code={real}",
        "-Xptxas",
        "-v",
        "--keep",
    ]
    flags += ["-Xcompiler", ",".join([*_HOST_LINES, host_flag]), *["-rdc=true"] * relocatable]
    arguments = [*_LANGUAGE, *flags, "-c", main, "-o", OBJECT]
    return Step(_nvcc(arch), arguments, files, [OBJECT, ptx_name(main)])


def nvcc_extension_object(main: str, files: Sources, arch: str, flags: Sequence[str]) -> Step:
    """Like `nvcc_object`, for a source that brings its own flags. Host code is not optimized."""
    real = _specific(arch, files)
    ours = [f"-gencode=arch={real.replace('sm', 'compute')},code={real}", "-Xptxas", "-v", "--keep"]
    ours += ["-w", "-lineinfo", "--expt-relaxed-constexpr", "-Xcompiler", "-fPIC"]
    arguments = [*ours, *flags, "-c", main, "-o", OBJECT]
    return Step(_nvcc(arch), arguments, files, [OBJECT, ptx_name(main)])


def gxx_object(main: str, files: Sources, flag: str) -> Step:
    """The step that compiles host code alone, with CUDA's headers at hand as under nvcc."""
    include = find_toolchain().include
    language = ["-x", "c"] if main.endswith(".c") else ["-std=c++17"]
    flags = [
        *language,
        "-O2",
        *_HOST_LINES,
        flag,
        f"-idirafter{include}",
        f"-idirafter{include}/cccl",
    ]
    return Step(
        host_tool(find_toolchain().cxx), [*flags, "-c", main, "-o", OBJECT], files, [OBJECT]
    )


def nvcc_ptx_and_host_code(main: str, files: Sources, arch: str) -> Step:
    """How a kernel is launched shows only in the host's code."""
    virtual = _specific(arch, files).replace("sm", "compute")
    flags = [f"-gencode=arch={virtual},code={virtual}", "-c", "--keep"]
    flags += ["-Xcompiler", f"-fdump-tree-release_ssa={HOST_CODE}"]
    return Step(_nvcc(arch), [*_LANGUAGE, *flags, main], files, [ptx_name(main), HOST_CODE])


def nvcc_ptx(main: str, files: Sources, arch: str, flags: Sequence[str], output: str) -> Step:
    """The step that makes PTX of a source that brings flags of its own."""
    ours = ["-ptx", f"-arch={_specific(arch, files)}", "--expt-relaxed-constexpr", "-lineinfo"]
    return Step(_nvcc(arch), [*ours, *flags, main, "-o", output], files, [output])


def nvcc_front_end(main: str, files: Sources, arch: str) -> Step:
    """The quickest step that finds most errors, in host code too."""
    flags = ["-ptx", f"-arch={_specific(arch, files)}", "--fdevice-syntax-only"]
    return Step(_nvcc(arch), [*_LANGUAGE, *flags, main, "-o", "unused.ptx"], files, [])


def ptxas(name: str, ptx: str, arch: str, preferred: Path | None) -> Step:
    """The step that makes a cubin and logs its resources, with the ptxas in `preferred` if any."""
    specific = "a" * bool(re.search(rf"^\.target {arch}a\b", ptx, re.MULTILINE))
    cubin = name.removesuffix(".ptx") + ".cubin"
    arguments = ["-v", "-lineinfo", f"-arch={arch}{specific}", name, "-o", cubin]
    tool = Tool.binary(find_binary_tool("ptxas", arch, preferred))
    return Step(tool, arguments, {name: ptx}, [cubin])


def nvdisasm(name: str, cubin: bytes, arch: str, *, has_source: bool) -> Step:
    """The step that makes SASS, with lines of the source or else of the PTX."""
    tool = Tool.binary(find_binary_tool("nvdisasm", arch))
    arguments = ["-c", "-gi" if has_source else "-gp", name]
    return Step(tool, arguments, {name: cubin}, [name.removesuffix("cubin") + "sass"], prints=True)


def host_tool(path: str | Path) -> Tool:
    toolchain = find_toolchain()
    return Tool([path], toolchain.versions, toolchain.paths, toolchain.environment)


def run_gxx(
    cache: CompileCache,
    flags: Sequence[str],
    files: Sources,
    complaint: str,
    readable: Sequence[Path] = (),
) -> Path:
    """The files can include any header of ours by its name."""
    paths = (path for folder in _HEADER_FOLDERS for path in folder.glob("*.h"))
    headers = {path.name: path.read_bytes() for path in paths}
    tool = host_tool(find_toolchain().cxx)
    tool = replace(tool, readable=[*tool.readable, *readable])
    step = Step(tool, [*flags, "-o", "out"], {**headers, **files}, ["out"])
    with machines_fault(complaint):
        return step.run(cache, TOOL_LIMITS).paths["out"]


def build_native(cache: CompileCache, sources: Sequence[Path], flags: Sequence[str]) -> Path:
    """Our own C++ is compiled as one unit, which is quicker both to build and to run."""
    files = {path.name: path.read_text("utf-8") for path in sources}
    units = (name for name in files if name.endswith(".cpp"))
    files["unit.cpp"] = "".join(f'#include "{name}"\n' for name in units)
    arguments = [*_NATIVE, "unit.cpp", *flags, "-idirafter", str(find_toolchain().include)]
    return run_gxx(cache, arguments, files, "g++ cannot build the harness")


def _nvcc(arch: str) -> Tool:
    if not arch.startswith("sm_"):
        raise ToolchainError(f"nvcc cannot compile for {arch}; choose an sm_ target")
    toolchain = find_toolchain()
    if arch == "sm_70" and not toolchain.nvcc_version.startswith("12."):
        raise ToolchainError(
            f"nvcc {toolchain.nvcc_version} has dropped sm_70. Install CUDA 12, and name its "
            "nvcc in KERNELFORGE_NVCC"
        )
    return host_tool(toolchain.nvcc)


def _specific(arch: str, files: Sources) -> str:
    """Some of Hopper's instructions need sm_90a, whose code runs on no later GPU."""
    texts = (each if isinstance(each, str) else each.decode("latin-1") for each in files.values())
    return arch + "a" * (arch == "sm_90" and any(map(_ONLY_ON_HOPPER.search, texts)))


def find_binary_tool(name: str, target: str, preferred: Path | None = None) -> Path:
    """The tool in the `preferred` folder, or else the newest, which reads what older ones wrote."""
    releases = {
        tool: (int(found[1]), int(found[2]))
        for folder in dict.fromkeys(filter(None, (preferred, *_folders())))
        for tool in folder.glob(f"{name}*" if folder == preferred else name)  # Triton has several.
        if _is_binary(tool) and (found := _RELEASE.search(output_of(tool, "--version")))
    }
    if target == "sm_70":  # CUDA 13 has dropped it.
        releases = {tool: release for tool, release in releases.items() if release < (13, 0)}
        if not releases:
            raise ToolchainError(f"sm_70 needs the {name} of CUDA 12: {_FOR_VOLTA[name]}")
    if not releases:
        raise ToolchainError(f"{name} is missing. {INSTALL_HINT}")
    return max(releases, key=lambda tool: (tool.parent == preferred, releases[tool])).resolve()


def _is_binary(path: Path) -> bool:
    """A script would run some other file, which the sandbox does not let it read."""
    try:
        with path.open("rb") as file:
            return file.read(2) != b"#!"
    except OSError:
        return False


def _folders() -> Iterator[Path]:
    yield from map(Path, os.get_exec_path())
    yield from Path("/usr/local").glob("cuda*/bin")
    for folder in sys.path:
        yield from Path(folder).glob("nvidia/*/bin")

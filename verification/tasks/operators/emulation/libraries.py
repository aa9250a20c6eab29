"""Builds the libraries that a candidate's process loads in order to run kernels on the emulator."""

import re
import sysconfig
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from verification.cuda.cache import CompileCache
from verification.cuda.commands import (
    OBJECT,
    TOOL_LIMITS,
    host_tool,
    nvcc_extension_object,
    ptx_name,
    ptxas,
    run_gxx,
)
from verification.cuda.compile import CUDA_CALL, symbols_in
from verification.cuda.device_code.kernel import Kernel
from verification.cuda.device_code.nvidia import entries_in, nvidia_kernels
from verification.cuda.steps import Built, Step, StepFailedError, candidates_fault, machines_fault
from verification.cuda.toolchain import ToolchainError, find_toolchain
from verification.emulator.build import OWN_SYMBOLS, DeviceCode, build_emulator, build_runtime
from verification.sandbox import Breach
from verification.tasks.operators.emulation import torch_headers
from verification.tasks.operators.extensions import (
    CPP_FILE,
    CUDA_FILE,
    Request,
    first_error,
    limits_for,
    source_of,
    unit_of,
)
from verification.tasks.operators.machine import package_folder, torch_version

_HERE = Path(__file__).resolve().parent
_HARNESS = [_HERE / "tensors.h", _HERE / "harness.cpp"]
_KEPT_FLAG = re.compile(
    r"-[DU]\S+|--?use_fast_math|--?maxrregcount=\d+|--?(?:fmad|ftz|prec-div|prec-sqrt)=\w+"
    r"|--(?:expt-)?extended-lambda|-fopenmp|-march=\w+|-m(?:avx|fma|f16c|sse)[\w.]*"
)
_FOR_THE_HOST = re.compile("-fopenmp|-m(?!axrreg)")
# PyTorch compiles every extension with these.
_NO_HALF = "HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS"
_LACKED_BY_US = re.compile(r"error.*(?:\b(?:at|c10)::cuda\b|(?:ATen|c10)/cuda/)")


@dataclass(frozen=True)
class Emulated:
    emulator: Path
    kernels: Sequence[Kernel]
    ptx: str
    extension: Path | None = None
    """It looks for the emulator in its own folder, as `emulator_name`."""

    @property
    def emulator_name(self) -> str:
        return f"{self.emulator.parent.name[:16]}.so"


def build_harness(cache: CompileCache) -> None:
    build_runtime(cache, _HARNESS)


def build_allocator(cache: CompileCache) -> Path:
    torch, files = package_folder("torch"), ("allocator.cpp", "tensors.h")
    flags = ["-std=c++20", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", files[0]]
    flags += [f"-I{torch}/include", f"-L{torch}/lib", "-lc10", f"-DTORCH={torch_version()}"]
    sources = {name: (_HERE / name).read_bytes() for name in files}
    return run_gxx(cache, flags, sources, "g++ cannot build the tensors' allocator", [torch])


def build_triton_kernel(
    ptx: str,
    shared_bytes: int,
    files: Sequence[str],
    arch: str,
    cache: CompileCache,
    *,
    checks: bool,
) -> Emulated:
    """Raises `UnsupportedError`."""
    step = ptxas("kernel.ptx", ptx, arch, package_folder("triton") / "backends/nvidia/bin")
    with machines_fault("ptxas refuses what Triton made"):
        log = step.run(cache, TOOL_LIMITS).log
    kernels = nvidia_kernels(ptx, log, "", dict.fromkeys(entries_in(ptx), shared_bytes))
    code = DeviceCode([ptx], files, {x.symbol: x.registers for x in kernels}, [], checks=checks)
    return Emulated(build_emulator(code, cache, _HARNESS, [OWN_SYMBOLS]), kernels, ptx)


@dataclass(frozen=True)
class ExtensionBuilder:
    request: Request
    files: Mapping[str, str]
    """The candidate's."""
    arch: str
    seconds: float
    cache: CompileCache

    def build(self, *, checks: bool) -> Emulated:
        """Raises `RejectedError` with the compiler's first error, or `NotEvaluatedError`."""
        with ThreadPoolExecutor() as threads:
            host = threads.submit(self._compile, CPP_FILE)
            device = self._compile(CUDA_FILE)
            units = {"cuda.o": device, "main.o": host.result()}
        objects = {name: each.paths[OBJECT].read_bytes() for name, each in units.items()}
        symbols = symbols_in(objects, self.cache)
        imported = {x for x, kind in symbols if kind == "U"} - {x for x, k in symbols if k != "U"}
        ptx = device.text(ptx_name(CUDA_FILE))
        kernels = nvidia_kernels(ptx, device.log, "", {})
        registers = {each.symbol: each.registers for each in kernels}
        calls = sorted(filter(CUDA_CALL.fullmatch, imported))
        code = DeviceCode([ptx], [CUDA_FILE, *self.files], registers, calls, checks=checks)
        made = Emulated(build_emulator(code, self.cache, _HARNESS, [OWN_SYMBOLS]), kernels, ptx)
        objects[made.emulator_name] = made.emulator.read_bytes()
        return replace(made, extension=self._link(objects))

    def _compile(self, main: str) -> Built:
        """Only the full headers can show that the source is at fault."""
        own = {name: text for name, text in self.files.items() if not name.endswith(".py")}
        given = own | {main: unit_of(self.request, main)}
        files = {name: torch_headers.with_tensors_on_the_cpu(given[name]) for name in given}
        limits = limits_for(self.seconds)
        if light := torch_headers.light_headers_for("\n".join(files.values())):
            try:
                return self._step(main, files | light).run(self.cache, limits)
            except StepFailedError as failure:
                if isinstance(lack := first_error(failure.log, self.request, {}), ToolchainError):
                    raise lack from None

        def control() -> None:
            empty = unit_of({"no_implicit_headers": self.request.get("no_implicit_headers")}, main)
            with machines_fault("the compiler cannot compile PyTorch's headers"):
                self._step(main, {main: empty}, is_plain=True).run(self.cache, limits)

        with candidates_fault("the compiler", control, self._explain):
            try:
                return self._step(main, files).run(self.cache, limits)
            except StepFailedError as failure:
                if failure.outcome.breach is Breach.MEMORY:
                    raise ToolchainError(f"the compiler {failure.reason}, our limit") from None
                raise

    def _step(self, main: str, files: Mapping[str, str], *, is_plain: bool = False) -> Step:
        headers, is_cuda = package_folder("torch") / "include", main == CUDA_FILE
        folders = [headers, headers / "torch/csrc/api/include", Path(sysconfig.get_path("include"))]
        ours = ".", torch_headers.LIGHT_HEADERS, torch_headers.CUDA_HEADERS
        flags = ["-std=c++20", *(f"-I{each}" for each in (*ours, *folders))]
        flags += [f"-D__CUDA_NO_{each}__" for each in _NO_HALF] * is_cuda
        flags += [] if is_plain else self._own_flags(is_cuda=is_cuda)
        inputs = {**files, **torch_headers.headers_in(torch_headers.CUDA_HEADERS)}
        if is_cuda:
            step = nvcc_extension_object(main, inputs, self.arch, flags)
        else:
            toolchain = find_toolchain()
            flags += ["-w", "-fPIC", f"-idirafter{toolchain.include}", "-c", main, "-o", OBJECT]
            step = Step(host_tool(toolchain.cxx), flags, inputs, [OBJECT])
        tool = step.tool
        version, readable = [tool.version, torch_version()], [*tool.readable, *folders]
        return replace(step, tool=replace(tool, version=version, readable=readable))

    def _own_flags(self, *, is_cuda: bool) -> list[str]:
        given = self.request.get("extra_cuda_cflags" if is_cuda else "extra_cflags") or ()
        asked = filter(_KEPT_FLAG.fullmatch, " ".join(map(str, given)).split())
        flags = [f"-Xcompiler={x}" if is_cuda and _FOR_THE_HOST.match(x) else x for x in asked]
        return [*flags, f"-DTORCH_EXTENSION_NAME={self.request['name']}"]

    def _explain(self, failure: StepFailedError) -> Exception:
        """Our own headers for PyTorch's CUDA side have less than the real ones."""
        lacked = _LACKED_BY_US.search(failure.log)
        if lacked and re.search("(?:ATen|c10)/cuda/", source_of(self.request, "cuda")):
            return ToolchainError(f"with no GPU, a part of PyTorch is missing: {lacked[0][:200]}")
        return first_error(failure.log, self.request, self.files)

    def _link(self, objects: Mapping[str, bytes]) -> Path:
        torch, tool = package_folder("torch") / "lib", host_tool(find_toolchain().cxx)
        flags = ["-shared", *objects, "-Wl,-rpath,$ORIGIN", "-fopenmp", f"-L{torch}"]
        flags += ["-lc10", "-ltorch_cpu", "-ltorch_python", "-o", "built.so"]
        step = Step(replace(tool, readable=[*tool.readable, torch]), flags, objects, ["built.so"])

        def explain(failure: StepFailedError) -> Exception:
            if "multiple definition" in failure.log:
                return first_error(failure.log, self.request, self.files)
            return ToolchainError(f"the linker {failure.reason}: {failure.log.strip()[-300:]}")

        with candidates_fault("the linker", lambda: None, explain):  # Its message is the control.
            return step.run(self.cache, TOOL_LIMITS).paths["built.so"]

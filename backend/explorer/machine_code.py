"""Compiles CUDA to PTX, cubin and SASS, and reads kernels' figures from SASS or AMD's assembly."""

from collections.abc import Mapping
from pathlib import Path

from backend.explorer.pipeline import Pipeline
from backend.explorer.record import Module
from verification.cuda.commands import HOST_CODE, nvcc_ptx_and_host_code, nvdisasm, ptx_name, ptxas
from verification.cuda.device_code.amd import amd_kernels
from verification.cuda.device_code.features import features_in
from verification.cuda.device_code.nvidia import PTX_ITSELF, nvidia_kernels
from verification.cuda.steps import Files
from verification.cuda.toolchain import find_toolchain

_DYNAMIC_NOTE = "Shared memory that a launch asks for is not known here, and is left out."


def explore_cuda(pipeline: Pipeline, main: str, files: Files) -> None:
    with pipeline.finding_tools("PTX"):
        step = nvcc_ptx_and_host_code(main, files, pipeline.target.name)
    ptx, host = pipeline.name_for(".ptx"), pipeline.name_for(".gimple")

    def renamed(written: Files) -> Files:
        return {ptx: written[ptx_name(main)], host: written.get(HOST_CODE, b"")}

    made, tools = pipeline.run("PTX", step, renamed), find_toolchain().nvcc.parent
    host_code = made[host].decode(errors="replace")
    assemble(pipeline, ptx, made[ptx], source=main, host_code=host_code, tools=tools)


def assemble(
    pipeline: Pipeline,
    name: str,
    ptx: bytes,
    *,
    source: str | None = None,
    dynamic_bytes: Mapping[str, int] | None = None,
    host_code: str = "",
    tools: Path | None = None,
) -> None:
    """Without a `source` that the PTX has lines of, the SASS is mapped to the PTX itself."""
    found, arch, text = pipeline.found, pipeline.target.name, ptx.decode(errors="replace")
    with pipeline.finding_tools("cubin"):
        step = ptxas(name, text, arch, tools)
    ((cubin, assembled),), report = pipeline.run("cubin", step).items(), pipeline.log
    if ".entry" not in text:
        found.note("There is no kernel in it. A template is compiled only where it is used.")
        return
    with pipeline.finding_tools("SASS"):
        step = nvdisasm(cubin, assembled, arch, has_source=bool(source))
    ((sass, printed),) = pipeline.run("SASS", step).items()

    listing = printed.decode(errors="replace")
    kernels = nvidia_kernels(text, report, listing, dynamic_bytes or {})
    found.modules.append(Module(kernels, sass, source or name, source or PTX_ITSELF))
    found.features = features_in(listing, text, host_code) | (found.features or {})
    if dynamic_bytes is None and ".extern .shared" in text:
        found.note(_DYNAMIC_NOTE)


def read_amd_assembly(
    pipeline: Pipeline,
    name: str,
    assembly: bytes,
    *,
    source: str | None = None,
    dynamic_bytes: int = 0,
) -> None:
    kernels = amd_kernels(assembly.decode(errors="replace"), dynamic_bytes)
    pipeline.found.modules.append(Module(kernels, name, source, source or ""))

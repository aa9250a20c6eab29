"""The last stages: from PTX to cubin and SASS, or from AMD's assembly, to each kernel's figures."""

import re
from collections.abc import Mapping
from pathlib import Path

from backend.explorer.pipeline import Pipeline, Tool
from backend.explorer.record import Module
from verification.cuda.device_code.amd import amd_kernels
from verification.cuda.device_code.features import features_in
from verification.cuda.device_code.nvidia import PTX_ITSELF, nvidia_kernels
from verification.cuda.device_code.tools import find_binary_tool

_DYNAMIC_NOTE = "Shared memory that a launch asks for is not known here, and is left out."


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
    cubin, sass = (name.removesuffix(".ptx") + suffix for suffix in (".cubin", ".sass"))
    with pipeline.finding_tools("cubin"):
        ptxas = Tool.binary(find_binary_tool("ptxas", arch, tools))
    specific = "a" * bool(re.search(rf"^\.target {arch}a\b", text, re.MULTILINE))
    arguments = ["-v", "-lineinfo", f"-arch={arch}{specific}", name, "-o", cubin]
    assembled, report = pipeline.run("cubin", ptxas, arguments, {name: ptx}, [cubin]), pipeline.log
    if ".entry" not in text:
        found.note("There is no kernel in it. A template is compiled only where it is used.")
        return
    with pipeline.finding_tools("SASS"):
        nvdisasm = Tool.binary(find_binary_tool("nvdisasm", arch))
    arguments = ["-c", "-gi" if source else "-gp", cubin]
    printed = pipeline.run("SASS", nvdisasm, arguments, assembled, [sass], prints=True)

    listing = printed[sass].decode(errors="replace")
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

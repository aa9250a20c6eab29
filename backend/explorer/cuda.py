"""From a CUDA file to PTX."""

import re

from backend.explorer.machine_code import assemble
from backend.explorer.pipeline import Files, Pipeline, Tool
from verification.cuda.compile import LANGUAGE_FLAGS
from verification.cuda.toolchain import ToolchainError, find_toolchain

_HOST_CODE = "host.gimple"
_ONLY_ON_HOPPER = re.compile(rb"\b(?:wgmma|setmaxnreg)\.")


def explore_cuda(pipeline: Pipeline, main: str, files: Files) -> None:
    arch = pipeline.target.name
    with pipeline.finding_tools("PTX"):
        if pipeline.target.is_amd:
            raise ToolchainError(f"nvcc cannot compile for {arch}; choose an sm_ target")
        toolchain = find_toolchain()
        if arch == "sm_70" and not toolchain.nvcc_version.startswith("12."):
            raise ToolchainError(
                f"nvcc {toolchain.nvcc_version} has dropped sm_70. Install CUDA 12, and name its "
                "nvcc in KERNELFORGE_NVCC"
            )
    nvcc = Tool([toolchain.nvcc], toolchain.versions, toolchain.paths, toolchain.environment)
    kept, ptx, host = (
        main.removesuffix(".cu") + ".ptx",
        pipeline.name_for(".ptx"),
        pipeline.name_for(".gimple"),
    )

    def renamed(written: Files) -> Files:
        return {ptx: written[kept], host: written.get(_HOST_CODE, b"")}

    # How a kernel is launched shows only in the host's code.
    dump = "-Xcompiler", f"-fdump-tree-release_ssa={_HOST_CODE}"
    is_specific = arch == "sm_90" and any(map(_ONLY_ON_HOPPER.search, files.values()))
    virtual = arch.replace("sm", "compute") + "a" * is_specific
    target = f"-gencode=arch={virtual},code={virtual}"
    arguments = [*LANGUAGE_FLAGS, target, "-c", "--keep", *dump, main]
    made = pipeline.run("PTX", nvcc, arguments, files, [kept, _HOST_CODE], select=renamed)
    host_code = made[host].decode(errors="replace")
    assemble(
        pipeline, ptx, made[ptx], source=main, host_code=host_code, tools=toolchain.nvcc.parent
    )

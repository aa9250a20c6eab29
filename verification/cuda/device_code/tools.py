"""Finds an assembler and a disassembler that know a target. CUDA 13 has dropped sm_70."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from verification.cuda.toolchain import INSTALL_HINT, ToolchainError, output_of

_RELEASE = re.compile(r"release (\d+)\.(\d+)")
_FOR_VOLTA = {
    "ptxas": "pip install nvidia-cuda-nvcc-cu12",
    "nvdisasm": "install CUDA 12, or conda-forge's cuda-nvdisasm=12.9, and put it on the PATH",
}


def find_binary_tool(name: str, target: str, preferred: Path | None = None) -> Path:
    """The one in the `preferred` folder, or else the newest, which reads what older ones wrote."""
    releases = {
        tool: (int(found[1]), int(found[2]))
        for folder in dict.fromkeys(filter(None, (preferred, *_folders())))
        for tool in folder.glob(f"{name}*" if folder == preferred else name)  # Triton has several.
        if _is_binary(tool) and (found := _RELEASE.search(output_of(tool, "--version")))
    }
    if target == "sm_70":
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

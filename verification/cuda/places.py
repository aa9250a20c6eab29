"""Finds the candidate's source line for a fault in its host code."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from verification.cuda.compile import MAIN_FILE, Compiled
from verification.cuda.ptx.syntax import Place
from verification.cuda.toolchain import Toolchain
from verification.sandbox import Limits

_FRAME = re.compile(r"^(?P<function>.+)\n(?P<path>.+):(?P<line>\d+).*$", re.MULTILINE)


def place_in_host_code(
    toolchain: Toolchain, compiled: Compiled, addresses: Sequence[int]
) -> Place | None:
    """The innermost of the stack's addresses that is in the candidate's own files."""
    if not addresses:
        return None
    frames = _frames(toolchain, compiled.library, tuple(addresses))
    # A kernel's name on the host is only the stub that launches it.
    stubs = {kernel.symbol for kernel in compiled.resources}
    for frame in _FRAME.finditer(frames):
        for file in (MAIN_FILE, *compiled.candidate.files):
            if frame["path"].endswith(f"/{file}") and frame["function"] not in stubs:
                return compiled.place(file, int(frame["line"]))
    return None


@functools.lru_cache
def _frames(toolchain: Toolchain, library: Path, addresses: tuple[int, ...]) -> str:
    command = [toolchain.binutil("addr2line"), "-fie", str(library), *map(hex, addresses)]
    return toolchain.run(command, {}, Limits(), readable=[library]).output

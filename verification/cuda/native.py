"""Builds our own C++, once for each toolchain."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from verification.cuda.cache import CompileCache
from verification.cuda.toolchain import Toolchain, ToolchainError

HEADERS = Path(__file__).resolve().parent
_FLAGS = ("-std=c++17", "-O2", "-fPIC", "-fno-strict-aliasing", "-fvisibility=hidden", "-pthread")


def build_native(
    toolchain: Toolchain, cache: CompileCache, sources: Sequence[Path], flags: Sequence[str]
) -> Path:
    """The sources are compiled as one unit, which is quicker both to build and to run."""
    folders = {HEADERS, *(source.parent for source in sources)}
    headers = sorted(header for folder in folders for header in folder.glob("*.h"))
    texts = [path.read_text("utf-8") for path in (*sources, *headers)]

    def make() -> dict[str, bytes]:
        unit = "".join(f'#include "{source}"\n' for source in sources)
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder, "built")
            command: list[str | Path] = [toolchain.cxx, *_FLAGS, "-x", "c++", "-", *flags]
            command += ["-I", HEADERS, "-idirafter", toolchain.include, "-o", built]
            ran = subprocess.run(command, input=unit, capture_output=True, text=True)
            if ran.returncode:
                raise ToolchainError(f"g++ cannot build the harness: {ran.stderr[-800:]}")
            return {"built": built.read_bytes()}

    return cache.entry([texts, _FLAGS, flags, toolchain.versions], make) / "built"

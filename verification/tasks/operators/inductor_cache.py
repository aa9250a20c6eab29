"""Keeps what torch.compile has built for a problem, from one evaluation to the next."""

import io
import tarfile
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from verification.cuda.cache import CompileCache
from verification.tasks.operators.machine import torch_version
from verification.tasks.operators.problem import Setup

_ARCHIVE = "inductor.tar"


class InductorCache:
    """The problem's process works on a copy, which it cannot leave damaged for others."""

    def __init__(self, cleanup: ExitStack, setup: Setup) -> None:
        self._cache = CompileCache(setup.cache)
        self._key = [
            "torch.compile",
            setup.problem.source,
            torch_version(),
            setup.gpu and setup.gpu.name,
        ]
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory("", "kernelforge-")))
        self.environment = {
            "TORCHINDUCTOR_CACHE_DIR": str(self.folder),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0",
        }

    def restore(self) -> None:
        if entry := self._cache.find(self._key):
            with suppress(tarfile.TarError), tarfile.open(entry / _ARCHIVE) as archive:
                archive.extractall(self.folder, filter="data")

    def keep(self) -> None:
        def packed() -> dict[str, bytes]:
            with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
                archive.add(self.folder, ".")
            return {_ARCHIVE: content.getvalue()}

        self._cache.entry(self._key, packed)

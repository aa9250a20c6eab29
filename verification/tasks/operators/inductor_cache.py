"""Keeps what torch.compile has built for a problem, from one evaluation to the next."""

import io
from contextlib import ExitStack
from zipfile import ZipFile

from verification.cuda.cache import CompileCache
from verification.sandbox.scratch import read_plain_files, scratch_folder
from verification.tasks.operators.machine import torch_version
from verification.tasks.operators.problem import Setup

_ARCHIVE = "inductor.zip"


class InductorCache:
    """The problem's process works on a copy, which it cannot leave damaged for others."""

    def __init__(self, cleanup: ExitStack, setup: Setup) -> None:
        self._cache = CompileCache(setup.cache)
        self._key = [
            _ARCHIVE,
            setup.problem.source,
            torch_version(),
            setup.gpu and setup.gpu.name,
        ]
        self.folder = cleanup.enter_context(scratch_folder({}))
        self.environment = {
            "TORCHINDUCTOR_CACHE_DIR": str(self.folder),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0",
        }

    def restore(self) -> None:
        if entry := self._cache.find(self._key):
            with ZipFile(entry / _ARCHIVE) as archive:
                archive.extractall(self.folder)

    def keep(self) -> None:
        def packed() -> dict[str, bytes]:
            with ZipFile(content := io.BytesIO(), "w") as archive:
                for name, data in read_plain_files(self.folder, ["**/*"]).items():
                    archive.writestr(name, data)
            return {_ARCHIVE: content.getvalue()}

        self._cache.entry(self._key, packed)

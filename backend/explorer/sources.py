"""The kinds of source that can be explored, and how each is told from the others."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from verification import local_imports
from verification.candidate import Candidate, clean_code
from verification.cuda import includes
from verification.errors import InputError
from verification.wcc.levels import LEVELS, preset

_EXAMPLES = {"relu(x + y)": "relu_add.py", "Two-layer MLP": "mlp.py", "CUDA: a sum": "sum.cu"}
_CUDA_SUFFIXES = (".cu", ".cuh")
_PYTHON_MARK = re.compile(r"^(?:import \w|from [\w.]+ import )", re.MULTILINE)


class Sources:
    uploads = "A PyTorch script or a CUDA file, with the files beside it that it needs"

    def starters(self) -> Mapping[str, Candidate]:
        folder = Path(__file__).with_name("examples")
        own = {title: self.read(folder / name) for title, name in _EXAMPLES.items()}
        return own | {f"WCC: {title}": preset(level) for level, title in LEVELS.items()}

    def read(self, path: Path) -> Candidate:
        if is_python(path.name):
            return local_imports.read_with_local_imports(path)
        _require_cuda(path.name)
        return includes.read_with_includes(path)

    def assemble(self, files: Mapping[str, str]) -> Candidate:
        if all(map(is_python, files)):
            return Candidate(local_imports.main_file(files), files)
        _require_cuda(main := includes.main_file(files))
        return Candidate(main, files)

    def name_for(self, text: str) -> str:
        return "model.py" if _PYTHON_MARK.search(clean_code(text)) else "kernel.cu"


def is_python(name: str) -> bool:
    return name.lower().endswith(".py")


def _require_cuda(name: str) -> None:
    if PurePosixPath(name).suffix.lower() not in _CUDA_SUFFIXES:
        raise InputError(f"{name} must be a PyTorch script (.py), a model (.onnx) or CUDA (.cu)")

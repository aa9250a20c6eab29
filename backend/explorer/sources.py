"""The kinds of source that can be explored, and how each is told from the others."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

from backend.service.request import Request
from backend.tasks.kit import Sources
from storage.store import Store
from verification.core import local_files
from verification.core.candidate import Candidate, clean_code
from verification.core.errors import InputError
from verification.tasks.operators.options import SHIPPED, ProblemSource
from verification.tasks.operators.problem import Problem
from verification.tasks.wcc.levels import LEVELS, preset

_EXAMPLES = {"relu(x + y)": "relu_add.py", "Two-layer MLP": "mlp.py", "CUDA: a sum": "sum.cu"}
_CUDA_SUFFIXES = (".cu", ".cuh")
_PYTHON_MARK = re.compile(r"^(?:import \w|from [\w.]+ import )", re.MULTILINE)


class ExplorerSources(Sources):
    uploads = (
        "A PyTorch script, a problem, a ModelNew or CUDA, with the files beside it that it needs"
    )

    def starters(self) -> Mapping[str, Candidate]:
        folder = Path(__file__).with_name("examples")
        own = {title: self.read(folder / name) for title, name in _EXAMPLES.items()}
        own |= {
            f"Triton: {SHIPPED[name]}": _with_its_problem(name) for name in ("softmax", "gemm_bf16")
        }
        return own | {f"WCC: {title}": preset(level) for level, title in LEVELS.items()}

    def read(self, path: Path) -> Candidate:
        if is_python(path.name):
            return local_files.read_with_local_imports(path)
        _require_cuda(path.name)
        return local_files.read_with_includes(path)

    def assemble(self, files: Mapping[str, str]) -> Candidate:
        if all(map(is_python, files)):
            return Candidate(local_files.main_module(files), files)
        _require_cuda(main := local_files.main_cuda_file(files))
        return Candidate(main, files)

    def name_for(self, text: str) -> str:
        return "model.py" if _PYTHON_MARK.search(clean_code(text)) else "kernel.cu"


def kind_of(source: Candidate) -> Literal["cuda", "candidate", "problem", "script"]:
    if not is_python(source.entry):
        return "cuda"
    if re.search(r"^(?:class ModelNew\b|ModelNew =)", source.code, re.MULTILINE):
        return "candidate"
    is_problem = re.search(r"^def get_inputs\b", source.code, re.MULTILINE)
    return "problem" if is_problem and "onnx" not in source.code else "script"


def _with_its_problem(example: str) -> Candidate:
    problem = Problem.of(ProblemSource(example))
    starter = problem.starters()["Triton"]
    inputs = problem.written[problem.written.index("def get_inputs") :]
    sizes = "".join(f"{name} = {value}\n" for name, value in problem.constants.items())
    return Candidate.of(starter.entry, f"{starter.text}\n\n{sizes}\n\n{inputs}")


def is_python(name: str) -> bool:
    return name.lower().endswith(".py")


def _require_cuda(name: str) -> None:
    if PurePosixPath(name).suffix.lower() not in _CUDA_SUFFIXES:
        raise InputError(f"{name} must be a PyTorch script (.py), a model (.onnx) or CUDA (.cu)")


def check(store: Store, request: Request) -> None:
    given = request.candidate
    if not (request.settings["onnx"] or (given and given.code.strip())):
        raise InputError(f"{given.entry if given else 'the source'} is empty")

"""What is installed, what is missing, and how to get it."""

import importlib.util
import platform
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Literal

from backend.explorer import iree
from backend.optimize.llm.endpoint import find_endpoint
from backend.optimize.llm.options import ModelOptions
from backend.training.finetune.tools import Converter, LlamaCpp, require_libraries
from backend.training.recipe import INSTALL_HINT, missing_libraries
from storage import location
from storage.errors import StoreError
from storage.migrate import way_back
from storage.store import Store
from verification.core.errors import InputError, NotEvaluatedError
from verification.cuda.control import ControlError
from verification.cuda.gpu import find_gpu, visible_gpus
from verification.cuda.profiles.profilers import find_profiler
from verification.cuda.task import GpuTask
from verification.cuda.toolchain import (
    ToolchainError,
    find_toolchain,
    installed_toolchains,
    installed_versions,
)
from verification.sandbox import confinement
from verification.tasks.operators import machine
from verification.tasks.operators.device_code import find_hip_compiler
from verification.tasks.operators.options import ProblemOptions
from verification.tasks.operators.task import OperatorTask
from verification.tasks.wcc.options import WccOptions
from verification.tasks.wcc.task import WccTask


@dataclass(frozen=True)
class Finding:
    name: str
    state: Literal["ok", "absent", "warning", "broken"]
    """`absent` is for what nothing here depends on; `broken` keeps the product from working."""
    detail: str
    fix: str = ""


def examine(store: Store | None = None) -> list[Finding]:
    python = Finding("Python", "ok", f"{platform.python_version()} on {platform.system()}")
    return [
        python,
        _libraries(),
        *_store_and_workers(store),
        _sandbox(),
        _cuda(),
        _gpu(),
        _profiler(),
        _explorer(),
        _operators(),
        _hip(),
        _model(),
        _training(),
        *examine_export(),
        *_other_machines(),
    ]


def check_store() -> Iterator[Finding]:
    """Reads all of it. `examine` reports one that does not open."""
    try:
        store = Store.from_environment()
    except StoreError:
        return
    file = store.database.read_only_file or store.database.file
    back = way_back(file) if file else ""
    try:
        faults, lost = store.database.faults(), store.artifacts.lost()
    except StoreError as error:
        faults, lost = [str(error)], {}
    if faults:
        rescue = "Export the jobs that still open, and import them into a new KERNELFORGE_HOME."
        yield Finding("Database", "broken", "; ".join(faults[:3]), f"{rescue} {back}".strip())
        return
    yield Finding("Database", "ok", "its tables are sound" if file else "the server answers", back)
    if lost:
        jobs = " ".join(map(str, sorted(set[int]().union(*lost.values()))[:20]))
        fix = "Evaluating the same code again, or importing the recording, writes them anew."
        yield Finding(
            "Files", "warning", f"{len(lost):,} missing or damaged, of the jobs {jobs}", fix
        )
    else:
        yield Finding("Files", "ok", "every artifact matches its hash")


def run_controls() -> Iterator[Finding]:
    """Builds and runs tiny kernels in the real sandbox, on each GPU."""
    cache, used = location.home() / "cache", machine.usable_gpu()
    for number, gpu in enumerate(visible_gpus() or filter(None, [used])):
        finder = partial(replace, gpu)
        tasks: list[GpuTask] = [WccTask(WccOptions(), cache, finder)] * (not gpu.amd_target)
        tasks += [OperatorTask(ProblemOptions(), cache, finder)] * bool(used)
        for task in tasks:
            name = f"GPU {number}, {task.name}"
            try:
                task.run_controls()
            except ControlError as error:
                yield Finding(name, "broken", error.failure, error.remedy)
            except NotEvaluatedError as error:
                yield Finding(name, "broken", str(error))
            else:
                yield Finding(name, "ok", f"known-good kernels build and run on the {gpu.name}")


def _other_machines() -> Iterator[Finding]:
    extras = {
        "Dask": ("cluster", "distributed", "--cluster"),
        "PostgreSQL": ("postgres", "psycopg", "a shared store"),
        "Modal": ("modal", "modal", "--on modal"),
        "OpenEnv": ("openenv", "openenv", "serve-env"),
    }
    for name, (extra, library, user) in extras.items():
        if importlib.util.find_spec(library):
            yield Finding(name, "ok", _versions(library))
        else:
            fix = f'In the checkout: pip install ".[{extra}]"'
            yield Finding(name, "absent", f"only {user} needs it", fix)


def examine_export() -> Iterator[Finding]:
    checks: dict[str, tuple[Callable[[], object], str]] = {
        "Tuning": (lambda: _versions(*require_libraries()), "tune"),
        "llama.cpp": (lambda: ", ".join(map(str, vars(LlamaCpp.find()).values())), "tune"),
        "Q4NX": (lambda: Converter.find().root, "that format"),
    }
    for name, (find, user) in checks.items():
        try:
            yield Finding(name, "ok", str(find()))
        except InputError as error:
            yield Finding(name, "absent", f"only {user} needs it", str(error))


def _libraries() -> Finding:
    try:
        declared = metadata.requires("kernelforge-workbench") or []
    except metadata.PackageNotFoundError:  # This is a checkout that was never installed.
        project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
        declared = project["project"]["dependencies"]
    names = [re.split(r"[^\w-]", each)[0] for each in declared if "extra ==" not in each]
    if missing := [name for name in names if not installed_versions(name)]:
        fix = "In the checkout: pip install -r requirements.txt"
        return Finding("Libraries", "broken", f"missing: {', '.join(missing)}", fix)
    return Finding("Libraries", "ok", _versions(*names))


def _versions(*distributions: str) -> str:
    return ", ".join(f"{name} {x}" for name, x in installed_versions(*distributions).items())


def _store_and_workers(store: Store | None) -> Iterator[Finding]:
    try:
        store = store or Store.from_environment()
        workers = store.workers.live()
    except StoreError as error:
        fix = way_back(location.home() / location.SQLITE_FILE) if "store at" in str(error) else ""
        yield Finding(
            "Store", "broken", str(error), fix or "Check KERNELFORGE_HOME and KERNELFORGE_DB."
        )
        return
    places = ", with files at ".join(map(str, filter(None, (store.database, store.shared))))
    places += ", read-only" * bool(store.database.read_only_file)
    yield Finding("Store", "warning" if store.warning else "ok", places, store.warning or "")
    if workers:
        yield Finding("Workers", "ok", ", ".join(f"{each.host}:{each.pid}" for each in workers))
    else:
        detail = "none is running; the pages need one, the commands do not"
        yield Finding("Workers", "absent", detail, "Run `kernelforge up` or `kernelforge worker`.")


def _sandbox() -> Finding:
    found = confinement()
    return Finding("Sandbox", "ok" if found.active else "warning", found.detail, found.fix)


def _cuda() -> Finding:
    try:
        toolchain = find_toolchain()
    except ToolchainError as error:
        return Finding("CUDA", "warning", "the wcc task cannot compile kernels", str(error))
    versions = ", ".join(f"{name} {version}" for name, version in toolchain.versions.items())
    detail = f"{versions} ({toolchain.nvcc})"
    if defect := next(filter(None, (each.defect() for each in installed_toolchains())), ""):
        return Finding("CUDA", "warning", f"{detail}; another toolkit cannot be used", defect)
    return Finding("CUDA", "ok", detail)


def _profiler() -> Finding:
    if found := [str(path) for amd in (False, True) if (path := find_profiler(amd=amd))]:
        return Finding("Profiler", "ok", ", ".join(found))
    fix = "On a GPU's machine, put Nsight Compute's ncu or rocprofv3 on the PATH."
    return Finding("Profiler", "absent", "profiles can only be imported", fix)


def _explorer() -> Finding:
    if missing := iree.missing_packages():
        detail = f"PyTorch scripts need {', '.join(missing)}"
        return Finding("Explorer", "absent", detail, iree.INSTALL_HINT)
    return Finding("Explorer", "ok", _versions("onnx", "iree-base-compiler"))


def _operators() -> Finding:
    try:
        machine.require("torch", "ml_dtypes", "ninja", "triton")
    except ToolchainError as error:
        return Finding("Operators", "absent", "not every kind of candidate can be run", str(error))
    gpu, versions = machine.usable_gpu(), _versions("torch", "triton")
    return Finding("Operators", "ok", f"{versions}; timed on the {gpu.name if gpu else 'CPU'}")


def _hip() -> Finding:
    try:
        return Finding("HIP", "ok", str(find_hip_compiler()[0]))
    except ToolchainError as error:
        return Finding("HIP", "absent", "only HIP candidates need it", str(error))


def _model() -> Finding:
    try:
        return Finding("Model", "ok", f"{find_endpoint(ModelOptions())}; not contacted")
    except InputError as error:
        return Finding("Model", "absent", "only the llm proposer needs one", str(error))


def _training() -> Finding:
    if missing := missing_libraries():
        return Finding("Training", "absent", f"it needs {', '.join(missing)}", INSTALL_HINT)
    return Finding("Training", "ok", _versions("torch", "transformers", "trl"))


def _gpu() -> Finding:
    if gpu := find_gpu():
        return Finding("GPU", "ok", f"{gpu.name}, sm_{gpu.architecture}, driver {gpu.driver}")
    return Finding("GPU", "absent", "no NVIDIA GPU or driver found; CUDA kernels run emulated")

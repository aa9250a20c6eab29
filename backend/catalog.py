"""Every task, proposer and job kind. A new one is a module and a line here."""

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeVar

from backend.entries import Entry, Figures, JobKind, TaskEntry
from backend.tasks.hardware import GPU_MODEL, NO_GPU, HardwareOptions
from storage.files.inputs import InputFolder, folder_of
from storage.records import Job, Stage
from verification.core.errors import InputError
from verification.core.objective import Objective
from verification.core.verdict import Verdict

if TYPE_CHECKING:
    from backend.tasks.kit import TaskKit

E = TypeVar("E", bound=Entry)
V = TypeVar("V")

TASKS: dict[str, TaskEntry] = {
    "vliw": pkgutil.resolve_name("backend.tasks.vliw:ENTRY"),
    "wcc": pkgutil.resolve_name("backend.tasks.wcc:ENTRY"),
    "operator": pkgutil.resolve_name("backend.tasks.operators:ENTRY"),
}
GPU_TASKS = {name: entry for name, entry in TASKS.items() if HardwareOptions in entry.models}

PROPOSERS = {
    "search": Entry(
        "backend.optimize.spaces:SpacesProposer",
        ("backend.optimize.options:SearchOptions",),
        check="backend.optimize.options:check_search",
    ),
    "llm": Entry(
        "backend.optimize.llm.proposer:LlmProposer",
        ("backend.optimize.llm.options:ModelOptions", "backend.optimize.llm.options:LoopOptions"),
        defaults={"seconds": 3600},
        check="backend.optimize.llm.endpoint:check",
    ),
}

_DASK = "backend.runtime.dask.connection:ClusterOptions"
_AUTHOR = "backend.runtime.options:AuthorOptions"
_MODAL = "backend.runtime.modal.options:ModalOptions"
_TRAINING, _TUNING = "backend.training.options", "backend.training.finetune.options"

JOB_KINDS = {
    "evaluate": JobKind(
        "backend.runtime.jobs.evaluate:run",
        ("backend.runtime.options:EvaluateOptions", _AUTHOR, _DASK, _MODAL),
        quick=True,
        judges_one=True,
        page="pac",
    ),
    "optimize": JobKind(
        "backend.optimize.job:run",
        ("backend.optimize.options:OptimizeOptions", _AUTHOR, _DASK),
        has_proposer=True,
        is_run=True,
        command="optimize",
        page="live",
    ),
    "agent": JobKind("", (_AUTHOR, _DASK), is_run=True, page="live"),
    "baselines": JobKind("backend.runtime.jobs.baselines:run", (_DASK,), command="baselines"),
    "profile": JobKind(
        "backend.runtime.jobs.profile:run",
        ("backend.runtime.options:ProfileOptions", _DASK),
        quick=True,
    ),
    "recheck": JobKind(
        "backend.runtime.jobs.recheck:run", ("backend.runtime.options:RecheckOptions", _DASK)
    ),
    "explore": JobKind(
        "backend.explorer.job:run",
        ("backend.explorer.options:ExploreOptions",),
        check="backend.explorer.sources:check",
        quick=True,
        needs_task=False,
        page="explorer",
    ),
    "check": JobKind(
        "backend.check.job:run",
        ("verification.check.options:CheckOptions", "backend.check.options:ProgramOptions"),
        check="backend.check.sources:check",
        quick=True,
        needs_task=False,
        page="check",
    ),
    "dataset": JobKind(
        "backend.training.dataset:run", (f"{_TRAINING}:DatasetOptions", _DASK), command="dataset"
    ),
    "train": JobKind(
        "backend.training.job:run",
        (f"{_TRAINING}:TrainOptions", f"{_TRAINING}:AdminOptions", _DASK, _MODAL),
        check="backend.training.preparation:check",
        extras=("train",),
        trains=True,
        container="backend.training.preparation:container",
        command="train",
        flags={"data": "warm_start"},
        page="training",
    ),
    "script": JobKind("backend.training.job:resume_script", (_DASK,), trains=True, page="training"),
    "tune": JobKind(
        "backend.training.finetune.job:run",
        (f"{_TUNING}:TuneOptions", f"{_TUNING}:ToolOptions", _MODAL),
        check="backend.training.finetune.plan:check",
        extras=("export",),
        trains=True,
        needs_task=False,
        container="backend.training.finetune.container:container",
        command="tune",
        page="models",
        stage=Stage.WARM_START,
    ),
    "serve_env": JobKind(
        "backend.training.openenv.job:run",
        ("backend.training.openenv.options:EnvironmentOptions", _DASK),
        check="backend.training.openenv.job:check",
        command="serve-env",
        page="training",
        stage=Stage.EPISODE,
    ),
}
_RECORDING = JobKind("", page="replay")

_NAMES = [each for name, entry in TASKS.items() for each in entry.problems or [name]]
TASK_NAMES = f"{', '.join(_NAMES)}, or a problem's .py file"


def look_up(table: Mapping[str, E], what: str, name: str) -> E:
    if name not in table:
        raise InputError(f"there is no {what} {name!r}; choose from: {', '.join(table)}")
    return table[name]


def kind_named(name: str) -> JobKind:
    """A stored job may also be an imported recording, which nobody can ask for."""
    return JOB_KINDS.get(name, _RECORDING)


def task_named(name: str) -> TaskEntry:
    """A stored job may have no task."""
    return TASKS.get(name) or TaskEntry("")


def figures_of(verdict: Verdict) -> Figures:
    return task_named(verdict.task).figures(verdict)


def is_task_name(name: str) -> bool:
    return name in TASKS or any(entry.settings_for(name) for entry in TASKS.values())


def resolve_task(name: str, settings: Mapping[str, object]) -> tuple[str, dict[str, object]]:
    """A problem's name or path stands for its task, with that problem among the settings."""
    settings = with_files_here(settings)
    if name in TASKS or not name:
        return name, settings
    for task, entry in TASKS.items():
        if problem := entry.settings_for(name):
            return task, {**settings, **problem}
    raise InputError(f"there is no task {name!r}; choose from: {TASK_NAMES}")


def open_task(name: str, settings: Mapping[str, object]) -> "TaskKit":
    name, settings = resolve_task(name, settings)
    entry = look_up(TASKS, "task", name)
    kit: TaskKit = entry.load()(*entry.read_options(settings))
    return kit


def open_task_of(job: Job) -> "TaskKit":
    """As the job had it. One that has run and names no GPU had none, whatever this host has."""
    had_none = job.attempt and job.task in GPU_TASKS and not job.settings.get(GPU_MODEL)
    return open_task(job.task, {**job.settings, GPU_MODEL: NO_GPU} if had_none else job.settings)


def ranking_of(job: Job, variant: str) -> tuple[Objective, str]:
    """What the job's results are ranked by, and on which workload."""
    try:
        kit = open_task_of(job)
        return kit.task.objective, kit.workload
    except InputError:  # Its problem's file is on a host that shares none.
        return open_task(job.task, {}).task.objective, variant


def open_task_here(name: str, settings: Mapping[str, object]) -> "TaskKit":
    """For running candidates: with the GPU that is really here, whichever the job expects."""
    return open_task(name, {**settings, GPU_MODEL: None})


def with_files_here(settings: Mapping[str, object]) -> dict[str, object]:
    """Files that another host has kept are named by this host's copies."""
    kept = {name: x for name, x in settings.items() if isinstance(x, str) and folder_of(x)}
    return {
        **settings,
        **{name: InputFolder.from_environment().here(x) for name, x in kept.items()},
    }


def input_files(settings: Mapping[str, object]) -> dict[str, bytes]:
    """The kept files that the settings name, for a host that does not share the store."""
    inputs = InputFolder.from_environment()
    packed = (inputs.pack(each) for each in settings.values() if isinstance(each, str))
    return {key: content for files in packed for key, content in files.items()}


def task_settings(task: str, settings: Mapping[str, V]) -> dict[str, V]:
    """Those of a job's settings that are its task's."""
    own = {each.name for each in TASKS[task].options} - {GPU_MODEL}
    return {name: value for name, value in settings.items() if name in own}


def job_entries(kind: str, task: str, settings: Mapping[str, object]) -> list[Entry]:
    """The entries whose options a job has: its kind, its task and its proposer."""
    found = look_up(JOB_KINDS, "job kind", kind)
    entries: list[Entry] = [found]
    if task or found.needs_task:
        entries.append(look_up(TASKS, "task", task))
    if found.has_proposer:
        entries.append(look_up(PROPOSERS, "proposer", found.read_options(settings)[0].proposer))
    return entries

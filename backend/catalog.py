"""Every task, proposer and job kind. A new one is a module and a line here.

Implementations are named rather than imported, so that reading the tables loads nothing heavy.
"""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from backend.explorer.options import ExploreOptions
from backend.optimize.llm.options import LoopOptions, ModelOptions
from backend.runtime.dask.options import ClusterOptions
from backend.runtime.jobs.options import (
    EvaluateOptions,
    OptimizeOptions,
    ProfileOptions,
    RecheckOptions,
    SearchOptions,
)
from backend.runtime.modal.options import CloudOptions
from backend.tasks.hardware import GPU_MODEL, HardwareOptions
from backend.training.finetune.options import ToolOptions, TuneOptions
from backend.training.openenv.options import EnvironmentOptions
from backend.training.options import AdminOptions, DatasetOptions, TrainOptions
from storage.files.inputs import InputFolder, folder_of
from verification.core.errors import InputError
from verification.core.options import Setting, check_settings, options_of, read_options
from verification.tasks.operators import options as operators
from verification.tasks.vliw.options import VliwOptions
from verification.tasks.wcc.options import WccOptions

if TYPE_CHECKING:
    from backend.tasks.kit import TaskKit


@dataclass(frozen=True)
class Entry:
    implementation: str
    options: tuple[type[Any], ...] = ()
    defaults: Mapping[str, Setting] = field(default_factory=dict)
    """For the options of others."""
    check: str = ""
    """A function that refuses what would make a job fail, before it is queued."""

    def load(self) -> Any:
        return pkgutil.resolve_name(self.implementation)


@dataclass(frozen=True)
class JobKind(Entry):
    quick: bool = False
    """Workers keep lanes for quick jobs, so that none waits behind a long one."""
    needs_task: bool = True


TASKS = {
    "vliw": Entry("backend.tasks.vliw.kit:VliwKit", (VliwOptions,)),
    "wcc": Entry("backend.tasks.wcc.kit:WccKit", (WccOptions, HardwareOptions)),
    operators.TASK: Entry(
        "backend.tasks.operators.kit:OperatorKit",
        (operators.ProblemOptions, HardwareOptions),
        check="backend.checks:can_be_opened",
    ),
}
PROPOSERS = {
    "search": Entry(
        "backend.optimize.spaces:SpacesProposer",
        (SearchOptions,),
        check="backend.checks:can_be_searched",
    ),
    "llm": Entry(
        "backend.optimize.llm.proposer:LlmProposer",
        (ModelOptions, LoopOptions),
        {"seconds": 3600},
        "backend.checks:model_is_configured",
    ),
}
JOB_KINDS = {
    "evaluate": JobKind(
        "backend.runtime.jobs.evaluate:run",
        (EvaluateOptions, ClusterOptions, CloudOptions),
        quick=True,
    ),
    "optimize": JobKind("backend.optimize.job:run", (OptimizeOptions, ClusterOptions)),
    "baselines": JobKind("backend.runtime.jobs.baselines:run", (ClusterOptions,)),
    "dataset": JobKind("backend.training.dataset:run", (DatasetOptions, ClusterOptions)),
    "train": JobKind(
        "backend.training.job:run",
        (TrainOptions, AdminOptions, ClusterOptions, CloudOptions),
        check="backend.checks:can_be_trained",
    ),
    "script": JobKind("backend.training.job:resume_script", (ClusterOptions,)),
    "explore": JobKind(
        "backend.explorer.job:run",
        (ExploreOptions,),
        check="backend.checks:can_be_explored",
        quick=True,
        needs_task=False,
    ),
    "tune": JobKind(
        "backend.training.finetune.job:run",
        (TuneOptions, ToolOptions, CloudOptions),
        check="backend.checks:can_be_tuned",
        needs_task=False,
    ),
    "profile": JobKind(
        "backend.runtime.jobs.profile:run", (ProfileOptions, ClusterOptions), quick=True
    ),
    "recheck": JobKind("backend.runtime.jobs.recheck:run", (RecheckOptions, ClusterOptions)),
    "serve_env": JobKind(
        "backend.training.openenv.job:run",
        (EnvironmentOptions, ClusterOptions),
        check="backend.checks:can_be_served",
    ),
}
_NAMED = [*(name for name in TASKS if name != operators.TASK), *operators.SHIPPED]
TASK_NAMES = f"{', '.join(_NAMED)}, or a problem's .py file"

E = TypeVar("E", bound=Entry)
V = TypeVar("V")


def look_up(table: Mapping[str, E], what: str, name: str) -> E:
    if name not in table:
        raise InputError(f"there is no {what} {name!r}; choose from: {', '.join(table)}")
    return table[name]


def resolve_task(name: str, settings: Mapping[str, object]) -> tuple[str, dict[str, object]]:
    """A problem's name or path stands for the `operator` task, with that problem as a setting."""
    settings = with_files_here(settings)
    if name in TASKS or not name:
        return name, dict(settings)
    if name in operators.SHIPPED:
        return operators.TASK, {**settings, "example": name, "problem_file": None}
    if name.lower().endswith(".py"):
        return operators.TASK, {**settings, "problem_file": name}
    raise InputError(f"there is no task {name!r}; choose from: {TASK_NAMES}")


def open_task(name: str, settings: Mapping[str, object]) -> "TaskKit":
    name, settings = resolve_task(name, settings)
    entry = look_up(TASKS, "task", name)
    kit: TaskKit = entry.load()(*(read_options(model, settings) for model in entry.options))
    return kit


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
    own = {each.name for model in TASKS[task].options for each in options_of(model)}
    return {name: value for name, value in settings.items() if name in own - {GPU_MODEL}}


def job_entries(kind: str, task: str, given: Mapping[str, object]) -> list[Entry]:
    """Those whose options a job has."""
    entries: list[Entry] = [JOB_KINDS[kind]]
    if task or JOB_KINDS[kind].needs_task:
        entries.append(look_up(TASKS, "task", resolve_task(task, given)[0]))
    if OptimizeOptions in JOB_KINDS[kind].options:
        entries.append(
            look_up(PROPOSERS, "proposer", read_options(OptimizeOptions, given).proposer)
        )
    return entries


def job_settings(kind: str, task: str, given: Mapping[str, object]) -> dict[str, Setting]:
    """The complete, checked settings of a job."""
    task, given = resolve_task(task, given)
    entries = job_entries(kind, task, given)
    defaults = {name: value for entry in entries for name, value in entry.defaults.items()}
    settings = defaults | {name: value for name, value in given.items() if value is not None}
    return check_settings(settings, *(model for entry in entries for model in entry.options))

"""The job that profiles a stored candidate, or imports the profile that another machine made."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from backend.catalog import open_task_here
from backend.runtime.context import JobContext
from backend.runtime.errors import JobFailedError
from backend.runtime.options import ProfileOptions
from backend.runtime.records import as_candidate
from verification.core.candidate import Candidate
from verification.core.options import read_options
from verification.cuda.profiles.profile import Profile
from verification.cuda.profiles.profilers import ProfilerError, read_profile
from verification.cuda.task import GpuTask


def run(context: JobContext) -> None:
    options = read_options(ProfileOptions, context.job.settings)
    stored = context.store.results.candidate(options.candidate or 0)
    if stored is None:
        raise JobFailedError(f"there is no candidate {options.candidate}")
    context.message = f"profiling candidate {stored.id}"
    try:
        profile = _imported(options.csv) if options.csv else measured(context, as_candidate(stored))
    except ProfilerError as error:
        raise JobFailedError(str(error)) from None
    context.store.profiles.record(context.job, stored.id, profile.to_dict())
    for note in profile.notes:
        context.log(note)
    context.message = (
        f"{profile.profiler}, on {len(profile.kernels)} of candidate {stored.id}'s kernels"
    )


def measured(context: JobContext, candidate: Candidate) -> Profile:
    """Raises `ProfilerError`."""
    request = context.job.task, context.job.settings, candidate
    return context.result_of(context.executor.submit(_measure, *request))


def _measure(name: str, settings: Mapping[str, object], candidate: Candidate) -> Profile:
    if not isinstance(task := open_task_here(name, settings).task, GpuTask):
        raise ProfilerError(f"the {name} task does not run on a GPU")
    return task.profile(candidate)


def _imported(first: Path) -> Profile:
    """The store keeps files that came together in a folder of their own."""
    files = {path.name: path.read_bytes() for path in sorted(first.parent.iterdir())}
    return replace(read_profile(files), imported_from=", ".join(files))

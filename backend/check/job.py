"""Asks for a check, runs it, and reads its result."""

from collections.abc import Mapping

from backend.check.options import SURROUNDINGS_FILE, ProgramOptions
from backend.runtime.context import JobContext
from backend.runtime.records import as_candidate
from backend.service.request import Request
from storage.records import Job
from storage.store import Store
from verification.check.options import CheckOptions
from verification.check.program import Program, Surroundings
from verification.check.result import CheckResult, CheckStatus
from verification.check.run import check_program
from verification.core.options import read_options

RESULT_ARTIFACT = "check.json"

_MOST_LOGGED_FINDINGS = 50


def request_for(store: Store, program: Program, settings: Mapping[str, object]) -> Request:
    request = Request("check", "", settings, program.sources)
    kept = store.inputs.keep({SURROUNDINGS_FILE: program.surroundings.to_json()})
    request.settings["surroundings"] = str(kept)
    return request


def run(context: JobContext) -> None:
    store, settings = context.store, context.job.settings
    sources = as_candidate(store.results.candidates_of(context.job.id)[0])
    kept = read_options(ProgramOptions, settings).surroundings
    program = Program(
        sources, Surroundings.from_json(kept.read_bytes()) if kept else Surroundings()
    )
    name = program.shown(sources.entry)
    context.message = f"checking {name}"
    work = check_program, program, read_options(CheckOptions, settings), store.home / "cache"
    result = context.result_of(context.executor.submit(*work))
    store.artifacts.attach(context.job, RESULT_ARTIFACT, result.to_json())
    for text in (*map(result.describe, result.findings[:_MOST_LOGGED_FINDINGS]), *result.notes):
        context.log(text)
    context.message = f"{name} is {result.status}: {result.message}"


def result_of(store: Store, job: Job) -> CheckResult:
    """A job that was stopped, or that failed, has judged nothing."""
    if store.artifacts.job_has(job.id, RESULT_ARTIFACT):
        return CheckResult.from_json(store.artifacts.read_of_job(job.id, RESULT_ARTIFACT))
    return CheckResult(
        CheckStatus.NOT_EVALUATED, f"job {job.id} ended as {job.state}: {job.message}"
    )

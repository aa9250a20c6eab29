"""The job that compiles a model or a kernel, and keeps what each stage made."""

from contextlib import suppress

from backend.explorer.iree import explore_model, explore_script
from backend.explorer.machine_code import explore_cuda
from backend.explorer.onnx_files import read_model
from backend.explorer.operators import explore_candidate, explore_problem
from backend.explorer.options import ExploreOptions
from backend.explorer.pipeline import Pipeline, StageFailedError
from backend.explorer.record import Exploration
from backend.explorer.sources import kind_of
from backend.runtime.context import JobContext
from backend.runtime.errors import JobFailedError
from backend.runtime.records import as_candidate
from storage.records import StoredCandidate
from verification.core.candidate import Candidate, clean_code
from verification.core.options import read_options
from verification.tasks.operators.languages import Languages
from verification.tasks.operators.options import ProblemSource, sizes_in
from verification.tasks.operators.problem import PROBLEM_FILE, Problem


def run(context: JobContext) -> None:
    options = read_options(ExploreOptions, context.job.settings)
    given = context.store.results.candidates_of(context.job.id)
    found = Exploration(options.onnx.name if options.onnx else given[0].entry, options.arch)
    pipeline = Pipeline(context, found, options.stage_seconds)
    with suppress(StageFailedError):
        if options.onnx:
            explore_model(pipeline, read_model(options.onnx))
        else:
            _explore_source(
                pipeline, as_candidate(given[0]), _problem_for(context, given[0]), options.set
            )
    pipeline.keep({})
    if failed := found.failure:
        raise JobFailedError(f"{failed.title}: {failed.error}")
    count = len(found.kernels)
    context.message = f"{found.source} for {found.arch}: {count} kernel{'s' * (count != 1)}"


def _problem_for(context: JobContext, given: StoredCandidate) -> Problem | None:
    """The one that the job names, or else that of the stored candidate which the source is from."""
    store, job = context.store, context.job
    while not (job.settings.get("problem_file") or job.settings.get("example")):
        if not (parent := given.parent_id and store.results.candidate(given.parent_id)):
            return None
        given, job = parent, store.jobs.get(parent.job_id)
    sizes = context.job.settings["set"] or job.settings["set"]
    return Problem.of(read_options(ProblemSource, {**job.settings, "set": sizes}))


def _explore_source(
    pipeline: Pipeline, source: Candidate, problem: Problem | None, sizes: str | None
) -> None:
    kind = kind_of(source)
    if kind == "problem":
        explore_problem(pipeline, Problem(pipeline.stem, source.code, sizes_in(sizes)))
        return
    texts = problem.files_of(source) if problem else source.files
    files = {name: clean_code(text).encode(errors="replace") for name, text in texts.items()}
    main = pipeline.stem + (".cu" if kind == "cuda" else ".py")
    while main != source.entry and main in files:
        main = f"_{main}"
    files[main] = files.pop(source.entry)
    pipeline.keep({main: files[main]})
    if kind == "candidate":
        if not problem and "def get_inputs" not in source.code:
            raise JobFailedError(f"{source.entry} has no get_inputs, so name its problem")
        files |= {PROBLEM_FILE: problem.source.encode()} if problem else {}
        explore_candidate(pipeline, main, files, Languages.of(source))
    else:
        (explore_cuda if kind == "cuda" else explore_script)(pipeline, main, files)

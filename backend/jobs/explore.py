"""The job that compiles a model or a kernel, and keeps what each stage made."""

import json
from collections.abc import Callable
from contextlib import suppress

from backend.explorer.cuda import explore_cuda
from backend.explorer.iree import explore_model, explore_script
from backend.explorer.onnx_files import read_model
from backend.explorer.options import ExploreOptions
from backend.explorer.pipeline import Files, Pipeline, StageFailedError
from backend.explorer.record import EXPLORATION_ARTIFACT, Exploration
from backend.explorer.sources import is_python
from backend.jobs.context import JobContext
from backend.jobs.errors import JobFailedError
from backend.records import as_candidate
from verification.candidate import Candidate, clean_code
from verification.cuda.cache import CompileCache
from verification.options import read_options
from verification.sandbox import Outcome

_USUAL_STAGES = 6


def run(context: JobContext) -> None:
    options = read_options(ExploreOptions, context.job.settings)
    given = [*map(as_candidate, context.store.results.candidates_of(context.job.id))]
    found = Exploration(options.onnx.name if options.onnx else given[0].entry, options.arch)
    cache, host = CompileCache(context.store.home / "cache"), _Host(context, found)
    pipeline = Pipeline(found, options.stage_seconds, cache, host)
    with suppress(StageFailedError):
        if options.onnx:
            explore_model(pipeline, read_model(options.onnx))
        else:
            _explore_source(pipeline, given[0])
    host.keep({})
    if failed := found.failure:
        raise JobFailedError(f"{failed.title}: {failed.error}")
    count = len(found.kernels)
    context.message = f"{found.source} for {found.arch}: {count} kernel{'s' * (count != 1)}"


def _explore_source(pipeline: Pipeline, source: Candidate) -> None:
    files = {name: clean_code(text).encode(errors="replace") for name, text in source.files.items()}
    main = pipeline.stem + (".py" if is_python(source.entry) else ".cu")
    files[main] = files.pop(source.entry)
    pipeline.keep({main: files[main]})
    (explore_script if is_python(main) else explore_cuda)(pipeline, main, files)


class _Host:
    def __init__(self, context: JobContext, found: Exploration) -> None:
        self._context, self._found = context, found

    def wait_for(self, title: str, run: Callable[[], Outcome]) -> Outcome:
        """In another process, which a Stop can kill. A run that is all cached starts none."""
        self._context.message = f"making the {title}"
        return self._context.result_of(self._context.executor.submit(run))

    def keep(self, files: Files) -> None:
        context, stages = self._context, len(self._found.stages)
        context.progress = stages / max(_USUAL_STAGES, stages + 1)
        record = {EXPLORATION_ARTIFACT: json.dumps(self._found.to_dict()).encode()}
        for name, content in {**files, **record}.items():
            context.store.artifacts.attach(context.job, name, content)

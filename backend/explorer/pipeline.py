"""Runs an exploration's stages: each in the sandbox, under a time limit, and only once."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath

from backend.explorer.record import EXPLORATION_ARTIFACT, Exploration, Stage
from backend.runtime.context import JobContext
from verification.cuda.cache import CompileCache
from verification.cuda.device_code.targets import TARGETS
from verification.cuda.steps import Files, Step, StepFailedError
from verification.cuda.toolchain import ToolchainError
from verification.sandbox import Limits, Outcome
from verification.sandbox.limits import MEGABYTE

_MEMORY_BYTES, _DISK_BYTES = 8192 * MEGABYTE, 2048 * MEGABYTE
_USUAL_STAGES = 6
_KEPT_CHARACTERS, _LONGEST_ERROR = 6000, 400
_ERROR = re.compile(r"^.*\b(?:error|fatal)\b.*$", re.IGNORECASE | re.MULTILINE)
_EXCEPTION = re.compile(r"^[\w.]+(?:Error|Exception)\b.*", re.MULTILINE)


class StageFailedError(Exception):
    """The exploration ends here. Its last stage says why."""


class Pipeline:
    def __init__(self, context: JobContext, found: Exploration, seconds: float) -> None:
        self.found, self.target = found, TARGETS[found.arch]
        # Some tools pass names through a shell.
        self.stem = re.sub(r"\W", "_", PurePosixPath(found.source).stem, flags=re.ASCII)[:60]
        self._limits = Limits(seconds, _MEMORY_BYTES, disk_bytes=_DISK_BYTES)
        self._context, self._cache = context, CompileCache(context.store.home / "cache")
        self.log = ""
        """All that the last stage printed."""

    def name_for(self, suffix: str) -> str:
        return f"{self.stem}.{self.target.name}{suffix}"

    def keep(self, files: Files) -> None:
        """Store the files with the job, along with the exploration as it stands."""
        context, stages = self._context, len(self.found.stages)
        context.progress = stages / max(_USUAL_STAGES, stages + 1)
        record = {EXPLORATION_ARTIFACT: json.dumps(self.found.to_dict()).encode()}
        for name, content in {**files, **record}.items():
            context.store.artifacts.attach(context.job, name, content)

    @contextmanager
    def finding_tools(self, title: str) -> Iterator[None]:
        try:
            yield
        except ToolchainError as error:
            self.found.stages.append(Stage(title, "unavailable", error=str(error)))
            raise StageFailedError from None

    def run(self, title: str, step: Step, select: Callable[[Files], Files] = dict) -> Files:
        """The files that it made, as `select` picks and names them; that may raise `ValueError`."""

        def in_another_process(run: Callable[[], Outcome]) -> Outcome:
            """A Stop can kill that process. A step that is cached starts none."""
            self._context.message = f"making the {title}"
            return self._context.result_of(self._context.executor.submit(run))

        try:
            built = step.run(self._cache, self._limits, select, in_another_process)
        except StepFailedError as failure:
            error, log = _error_of(failure), _cut(failure.log)
            failed = Stage(title, "failed", step.line, failure.seconds, error=error, output=log)
            self.found.stages.append(failed)
            raise StageFailedError from None
        self.log, made = built.log, {name: path.read_bytes() for name, path in built.paths.items()}
        passed = Stage(title, "passed", step.line, built.seconds, built.cached, [*made])
        self.found.stages.append(replace(passed, output=_cut(self.log)))
        self.keep(made)
        return made


def _error_of(failure: StepFailedError) -> str:
    if failure.outcome.breach:
        return f"it {failure.reason}"
    if not failure.outcome.exit_code:
        return failure.reason
    log = failure.log  # Python says it last, and compilers say it first.
    found = [*_EXCEPTION.findall(log)[-1:], *_ERROR.findall(log), *log.strip().splitlines()[-1:]]
    return found[0].strip()[:_LONGEST_ERROR] if found else f"it {failure.reason}"


def _cut(log: str) -> str:
    half = _KEPT_CHARACTERS // 2
    return log if len(log) <= _KEPT_CHARACTERS else f"{log[:half]}\n…\n{log[-half:]}"

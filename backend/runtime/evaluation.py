"""The one function that is run for each candidate, in a process that can be ended."""

import gc
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from backend.catalog import open_task_here
from backend.runtime.options import EvaluateOptions
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.options import read_options
from verification.core.task import Watch, unwatched
from verification.core.verdict import Verdict

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    verdict: Verdict
    artifacts: Mapping[str, bytes] = field(default_factory=dict)


def evaluate_with_artifacts(
    task: str, settings: Mapping[str, object], candidate: Candidate, watch: Watch = unwatched
) -> Evaluation:
    opened, artifacts = open_task_here(task, settings).task, dict[str, bytes]()
    seed = read_options(EvaluateOptions, settings).seed
    try:
        with _no_garbage_collection():
            return Evaluation(
                opened.evaluate(candidate, seed, artifacts.__setitem__, watch), artifacts
            )
    except InputError:
        raise
    except Exception as error:
        _log.exception("The harness failed")
        return Evaluation(opened.not_evaluated(f"the harness failed: {error!r}"))


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A large program is a million small objects; scanning them over and over triples the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

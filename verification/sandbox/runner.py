"""Runs one command in the sandbox to its end, and collects what it hands back."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from verification.sandbox.limits import Limits
from verification.sandbox.process import Grants, Outcome, Sandboxed, Tracer


def run_sandboxed(
    command: Sequence[str],
    files: Mapping[str, str | bytes],
    readable: Iterable[Path],
    limits: Limits,
    *,
    collect: Iterable[str] = (),
    environment: Mapping[str, str] | None = None,
    gpu: bool = False,
    tracer: Tracer | None = None,
) -> Outcome:
    """Run `command` in a new scratch folder that holds `files`, and end all that it started.

    `collect` may hold glob patterns.
    """
    grants = Grants(list(readable), environment=environment or {}, gpu=gpu, tracer=tracer)
    with ExitStack() as cleanup:
        running = Sandboxed(cleanup, command, files, limits, grants)
        return running.end(running.watch(limits.seconds), collect)

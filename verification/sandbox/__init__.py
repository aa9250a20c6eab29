"""Runs a stranger's code: confined where the system allows it, and under limits everywhere."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from verification.sandbox.limits import Breach, Limits
from verification.sandbox.policy import Confinement, confinement, python_paths
from verification.sandbox.process import (
    CHECK_SECONDS,
    Grants,
    Outcome,
    Sandboxed,
    SandboxError,
    Tracer,
)

__all__ = [
    "Breach",
    "Confinement",
    "Grants",
    "Limits",
    "Outcome",
    "SandboxError",
    "Sandboxed",
    "Tracer",
    "confinement",
    "python_paths",
    "run_sandboxed",
]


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
    check_every: float = CHECK_SECONDS,
) -> Outcome:
    """Run `command` in a new scratch folder that holds `files`, and end all that it started.

    `collect` may hold glob patterns.
    """
    grants = Grants(list(readable), environment=environment or {}, gpu=gpu, tracer=tracer)
    with ExitStack() as cleanup:
        running = Sandboxed(cleanup, command, files, limits, grants)
        return running.end(running.watch(limits.seconds, check_every=check_every), collect)

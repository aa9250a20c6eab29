"""`kernelforge.check`."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

from backend.check.job import request_for, result_of
from backend.service.service import Service
from storage.store import Store
from verification.check.program import read_program
from verification.check.result import CheckResult

PathName = str | os.PathLike[str]


def check(
    files: PathName | Iterable[PathName],
    *more_files: PathName,
    include: PathName | Iterable[PathName] = (),
    define: Mapping[str, object] | None = None,
    arguments: Iterable[object] = (),
    **options: object,
) -> CheckResult:
    """Look for races and memory faults in a CUDA program, as a job in the store.

    `options` are the other flags of `kernelforge check`, such as `no_races=True`. A bad one raises
    `ValueError`.
    """
    definitions = [f"{name}={value}" for name, value in (define or {}).items()]
    sources = [*_paths(files), *_paths(more_files)]
    program = read_program(sources, _paths(include), definitions, [*map(str, arguments)])
    store = Store.from_environment()
    with closing(store.database):
        service = Service(store)
        job = service.claim(request_for(store, program, options))
        with service.running(job) as runner:
            runner.wait()
        return result_of(store, store.jobs.get(job.id))


def _paths(given: PathName | Iterable[PathName]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [*map(Path, given)]

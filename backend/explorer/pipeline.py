"""Runs an exploration's stages: each in the sandbox, under a time limit, and only once."""

import hashlib
import json
import re
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Protocol

from backend.explorer.record import Exploration, Stage
from verification.cuda.cache import CompileCache
from verification.cuda.device_code.targets import TARGETS
from verification.cuda.toolchain import ToolchainError
from verification.sandbox import Limits, Outcome, run_sandboxed
from verification.sandbox.limits import MEGABYTE

Files = Mapping[str, bytes]

_LOG, _MANIFEST = ".stage.log", "stage.json"
_MEMORY_BYTES, _DISK_BYTES = 8192 * MEGABYTE, 2048 * MEGABYTE
_KEPT_CHARACTERS, _LONGEST_ERROR = 6000, 400
_ERROR = re.compile(r"^.*\b(?:error|fatal)\b.*$", re.IGNORECASE | re.MULTILINE)
_EXCEPTION = re.compile(r"^[\w.]+(?:Error|Exception)\b.*", re.MULTILINE)


class StageFailedError(Exception):
    """The exploration ends here. Its last stage says why."""


class Host(Protocol):
    """The job, as its pipeline sees it."""

    def wait_for(self, title: str, run: Callable[[], Outcome]) -> Outcome: ...

    def keep(self, files: Files) -> None:
        """Along with the exploration as it stands."""


@dataclass(frozen=True)
class Tool:
    command: Sequence[str | Path]
    version: object
    """Whatever changes when the tool does, as JSON data."""
    readable: Sequence[Path]
    environment: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def binary(cls, path: Path) -> "Tool":
        return cls([path], [path.stat().st_mtime_ns, path.stat().st_size], [path])


class Pipeline:
    def __init__(self, found: Exploration, seconds: float, cache: CompileCache, host: Host) -> None:
        self.found, self.target = found, TARGETS[found.arch]
        # Some tools pass names through a shell.
        self.stem = re.sub(r"\W", "_", PurePosixPath(found.source).stem, flags=re.ASCII)[:60]
        self._limits = Limits(seconds, _MEMORY_BYTES, disk_bytes=_DISK_BYTES)
        self._cache, self._host = cache, host
        self.log = ""
        """All that the last stage printed."""

    def name_for(self, suffix: str) -> str:
        return f"{self.stem}.{self.target.name}{suffix}"

    def keep(self, files: Files) -> None:
        self._host.keep(files)

    @contextmanager
    def finding_tools(self, title: str) -> Iterator[None]:
        try:
            yield
        except ToolchainError as error:
            self.found.stages.append(Stage(title, "unavailable", error=str(error)))
            raise StageFailedError from None

    def run(
        self,
        title: str,
        tool: Tool,
        arguments: Sequence[str],
        inputs: Files,
        collect: Sequence[str],
        *,
        select: Callable[[Files], Files] = dict,
        prints: bool = False,
    ) -> Files:
        """The files that it made, as `select` picks and names them; that may raise `ValueError`.

        If the tool `prints` its result, that becomes the one file to collect.
        """
        line = shlex.join(map(str, [*tool.command, *arguments]))
        line += f" > {shlex.quote(collect[0])}" * prints
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in inputs.items()}
        was_cached = True

        def make() -> Files:
            nonlocal was_cached
            was_cached = False
            return self._make(title, line, tool, inputs, collect, select)

        entry = self._cache.entry([line, tool.version, hashes], make)
        names, seconds, self.log = json.loads((entry / _MANIFEST).read_bytes())
        made = {name: (entry / str(place)).read_bytes() for place, name in enumerate(names)}
        passed = Stage(title, "passed", line, seconds, was_cached, names, output=_cut(self.log))
        self.found.stages.append(passed)
        self._host.keep(made)
        return made

    def _make(
        self,
        title: str,
        line: str,
        tool: Tool,
        inputs: Files,
        collect: Sequence[str],
        select: Callable[[Files], Files],
    ) -> Files:
        # Through a file, as only the end of a command's output is kept, and the first error counts.
        command = ["/bin/sh", "-c", f"exec >{_LOG} 2>&1; exec {line}"]
        how = partial(run_sandboxed, collect=[_LOG, *collect], environment=tool.environment)
        started = time.perf_counter()
        outcome = self._host.wait_for(
            title, partial(how, command, dict(inputs), tool.readable, self._limits)
        )
        seconds, files = round(time.perf_counter() - started, 3), dict(outcome.files)
        log = re.sub(r"\x1b\[[\d;]*m", "", files.pop(_LOG, b"").decode(errors="replace"))
        try:
            if outcome.breach:
                raise ValueError(f"it {self._limits.describe(outcome.breach)}")
            if outcome.exit_code:
                raise ValueError(_first_error(log) or f"it {outcome.ending}")
            made = select(files)
        except ValueError as error:
            failed = Stage(title, "failed", line, seconds, error=str(error), output=_cut(log))
            self.found.stages.append(failed)
            raise StageFailedError from None
        numbered = {str(place): content for place, content in enumerate(made.values())}
        return numbered | {_MANIFEST: json.dumps([list(made), seconds, log]).encode()}


def _first_error(log: str) -> str:
    """Python says it last, and compilers say it first."""
    found = [*_EXCEPTION.findall(log)[-1:], *_ERROR.findall(log), *log.strip().splitlines()[-1:]]
    return found[0].strip()[:_LONGEST_ERROR] if found else ""


def _cut(log: str) -> str:
    half = _KEPT_CHARACTERS // 2
    return log if len(log) <= _KEPT_CHARACTERS else f"{log[:half]}\n…\n{log[-half:]}"

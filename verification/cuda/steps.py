"""Runs a step of a build in the sandbox, and caches what it made by all that went in."""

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

from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.cuda.cache import CompileCache
from verification.cuda.toolchain import ToolchainError
from verification.sandbox import Breach, Limits, Outcome, run_sandboxed

Files = Mapping[str, bytes]

_LOG, _MANIFEST = ".step.log", "step.json"
# Compilers grow slowly, and the usual rate of checks would cost a tenth of their time.
_CHECK_SECONDS = 0.25
# With fewer page faults, nvcc takes a tenth less time. What a tool makes does not depend on it.
_HUGE_PAGES = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x1000000"
    ":glibc.malloc.mmap_threshold=0x2000000"
}
_KILLED = re.compile(r"^\S+ *: .*(?:Killed signal terminated program|died due to signal 9)", re.M)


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


@dataclass(frozen=True)
class Built:
    paths: Mapping[str, Path]
    """Each file that the step made, by name, in the cache."""
    log: str
    seconds: float
    cached: bool

    def text(self, name: str) -> str:
        return self.paths[name].read_text("utf-8", errors="replace")


@dataclass(eq=False)
class StepFailedError(Exception):
    reason: str
    """It completes a sentence that begins with the tool's name."""
    outcome: Outcome
    log: str
    seconds: float


@dataclass(frozen=True)
class Step:
    tool: Tool
    arguments: Sequence[str]
    inputs: Mapping[str, str | bytes]
    outputs: Sequence[str]
    """The files to collect, as names or glob patterns."""
    prints: bool = False
    """Whether its one output is what it prints."""

    @property
    def line(self) -> str:
        line = shlex.join(map(str, [*self.tool.command, *self.arguments]))
        return f"{line} > {shlex.quote(self.outputs[0])}" if self.prints else line

    def run(
        self,
        cache: CompileCache,
        limits: Limits,
        select: Callable[[Files], Files] = dict,
        wait_for: Callable[[Callable[[], Outcome]], Outcome] = lambda run: run(),
    ) -> Built:
        """Raises `StepFailedError`, also if `select`, which picks and names the files to keep,
        raises `ValueError`. `wait_for` may take the run to another process."""
        inputs = {
            name: content.encode(errors="replace") if isinstance(content, str) else content
            for name, content in self.inputs.items()
        }
        # Through a file, as only the end of a command's output is kept, and the first error counts.
        command = ["/bin/sh", "-c", f"exec >{_LOG} 2>&1; exec {self.line}"]
        sandboxed = partial(
            run_sandboxed, command, inputs, self.tool.readable, limits, check_every=_CHECK_SECONDS
        )
        cached = True

        def make() -> Files:
            nonlocal cached
            cached, started, collect = False, time.perf_counter(), [_LOG, *self.outputs]
            tuned = _HUGE_PAGES | environment
            outcome = wait_for(partial(sandboxed, collect=collect, environment=tuned))
            seconds, files = round(time.perf_counter() - started, 3), dict(outcome.files)
            log = files.pop(_LOG, b"").decode(errors="replace") + outcome.output
            log = re.sub(r"\x1b\[[\d;]*m", "", log)
            if outcome.breach or outcome.exit_code:
                reason = limits.describe(outcome.breach) if outcome.breach else outcome.ending
                raise StepFailedError(reason, outcome, log, seconds)
            try:
                made = select(files)
            except ValueError as error:
                raise StepFailedError(str(error), outcome, log, seconds) from None
            stored = {name: f"{n}.{PurePosixPath(name).name[-50:]}" for n, name in enumerate(made)}
            manifest = json.dumps([stored, log, seconds]).encode()
            return {stored[name]: made[name] for name in made} | {_MANIFEST: manifest}

        environment = dict(self.tool.environment)
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in inputs.items()}
        entry = cache.entry([self.line, self.tool.version, environment, hashes, self.outputs], make)
        stored, log, seconds = json.loads((entry / _MANIFEST).read_bytes())
        return Built({name: entry / stored[name] for name in stored}, log, seconds, cached)


@contextmanager
def machines_fault(complaint: str) -> Iterator[None]:
    """Blames the machine for a failed step, which no candidate can make fail."""
    try:
        yield
    except StepFailedError as failure:
        cause = failure.reason if failure.outcome.breach else failure.log[:500] or failure.reason
        raise ToolchainError(f"{complaint}: {cause}") from None


@contextmanager
def candidates_fault(
    tool: str, control: Callable[[], object], explain: Callable[[StepFailedError], Exception]
) -> Iterator[None]:
    """Blames the candidate for a failed step, but only if the tool works: `control` raises
    `ToolchainError` if it does not."""
    try:
        yield
    except StepFailedError as failure:
        if breach := failure.outcome.breach:
            status = Status.TIMEOUT if breach is Breach.TIME else Status.BUILD_ERROR
            raise RejectedError(status, f"{tool} {failure.reason}") from None
        if _KILLED.search(failure.log):
            raise ToolchainError(f"{tool} was killed, perhaps for lack of memory") from None
        control()
        raise explain(failure) from None

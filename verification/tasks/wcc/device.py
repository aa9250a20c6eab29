"""Builds a candidate, and runs it on graphs, on the emulator or on a GPU."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from verification.core.candidate import Candidate
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.cuda.cache import CompileCache
from verification.cuda.call import HOST_SECONDS, Call, Fault, Output, Result
from verification.cuda.compile import DEFAULT_ARCHITECTURE, Compiled, compile_cuda
from verification.cuda.gpu import Gpu
from verification.cuda.runner import Runner, build_harness
from verification.cuda.toolchain import find_toolchain
from verification.emulator.build import build_runtime
from verification.emulator.replay import recorded, replayed
from verification.emulator.runner import Emulator
from verification.estimate.profiler import OBSERVER
from verification.tasks.wcc.case import Case, HostWorkProbe
from verification.tasks.wcc.graph import Ints

_PROBE = Path(__file__).with_name("host_work_probe.cpp")
_SIGNATURE = (
    'extern "C" void wcc_kernel(const int* row_ptr, const int* col_idx, int num_vertices, '
    "int* labels)"
)
# Room for a few numbers a vertex, such as labels that the host found, and not for a probe's edges.
_ALLOWED_BYTES_PER_VERTEX = 14
# With more launches than this, their arguments could carry the edges that a probe withholds.
_MOST_PROBED_LAUNCHES = 1000
_PROBED_HOST_SECONDS = 2
_PROFILED_HOST_SECONDS = 300  # A profiler replays each launch many times.


@dataclass(frozen=True)
class Run:
    case: Case
    result: Ints | Fault
    counters: Mapping[str, int] = field(default_factory=dict)
    reports: Sequence[Mapping[str, Any]] = ()
    is_replayed: bool = False


class Device:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.name, self.is_gpu = runner, runner.name, runner.is_gpu

    def run(self, cases: Iterable[Case]) -> Iterator[Run]:
        cases = list(cases)
        calls = (recorded(self.call_for(x)) if x.is_ranked else self.call_for(x) for x in cases)
        for case, result in zip(cases, self.runner.run(calls), strict=True):
            yield Run(case, result) if isinstance(result, Fault) else self._run_of(case, result)

    def _run_of(self, case: Case, result: Result) -> Run:
        again = case.is_ranked and replayed(self.runner, self.call_for(case), result, "labels")
        counters = result.counters
        if again:  # But the probe knows the inputs by their addresses in the call itself.
            counters = Counter({**again.counters, "read_edges": counters["read_edges"]})
        counters["call_nanoseconds"] = result.nanoseconds
        labels = np.frombuffer(result.outputs["labels"], np.int32)
        return Run(case, labels, counters, (again or result).reports, bool(again))

    def call_for(self, case: Case) -> Call:
        graph, earlier = case.graph, case.called_before
        arrays = graph.row_ptr.tobytes(), graph.col_idx.tobytes()
        observers = {"HostWorkProbe": self._probe_settings(case)}
        if case.counts:
            observers["KernelTimer" if self.is_gpu else "Counters"] = ""
        if case.profiler:
            observers[OBSERVER] = case.profiler
        host_seconds = _PROFILED_HOST_SECONDS if self.runner.tracer else HOST_SECONDS
        return Call(
            "wcc_kernel",
            [*arrays, graph.vertices, Output("labels", graph.vertices)],
            case.schedule,
            case.seed,
            case.instruction_budget,
            observers,
            _PROBED_HOST_SECONDS if case.probe else host_seconds,
            case.timed,
            self.call_for(replace(case, graph=earlier, called_before=None)) if earlier else None,
        )

    def _probe_settings(self, case: Case) -> str:
        """The launches that run, whether uploads are withheld, and the bytes that still pass."""
        launches = _MOST_PROBED_LAUNCHES if case.probe and not self.is_gpu else 2**63
        allowed = _ALLOWED_BYTES_PER_VERTEX * case.graph.vertices
        return {
            None: f"{launches} 0 0",
            HostWorkProbe.NO_KERNELS: "0 0 0",
            HostWorkProbe.NO_INPUT: f"{launches} 1 {allowed}",
            HostWorkProbe.NO_UPLOADS: f"{launches} 1 0",
        }[case.probe]


class CudaBuilder:
    """It raises `ToolchainError` for what is missing on this machine."""

    def __init__(self, cache_folder: Path, compile_seconds: float) -> None:
        self.toolchain = find_toolchain()
        self._cache = CompileCache(cache_folder)
        self._compile_seconds = compile_seconds

    def compile(self, candidate: Candidate, gpu: Gpu | None) -> Compiled:
        architecture = gpu.architecture if gpu else DEFAULT_ARCHITECTURE
        with ThreadPoolExecutor() as threads:
            # The first time, our own parts take longer than nvcc. Their errors come again later.
            threads.submit(build_runtime, self._cache, [_PROBE])
            threads.submit(build_harness, self._cache)
            compiled = compile_cuda(candidate, architecture, self._compile_seconds, self._cache)
        if "wcc_kernel" not in compiled.exports:
            message = f"{candidate.entry} must define {_SIGNATURE}"
            raise RejectedError(Status.BUILD_ERROR, message)
        return compiled

    def on_emulator(self, compiled: Compiled) -> Device:
        return Device(Emulator(compiled, self._cache, [_PROBE]))

    def on_gpu(self, compiled: Compiled, gpu: Gpu) -> Device:
        return Device(Runner.on_gpu(gpu, compiled, self._cache, [_PROBE]))

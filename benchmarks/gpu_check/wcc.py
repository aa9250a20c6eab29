"""The hardware checks of `wcc`, of NVML and of Nsight Compute."""

import re
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from backend.telemetry.nvml import Nvml
from benchmarks.gpu_check.row import NO_GPU, NOT_INSTALLED, NamedChecks, Row
from verification.core.candidate import Candidate
from verification.core.task import fresh_seed
from verification.cuda.cache import CompileCache
from verification.cuda.call import Call, Fault, Schedule
from verification.cuda.compile import DEFAULT_ARCHITECTURE, Compiled, compile_cuda
from verification.cuda.gpu import Gpu
from verification.cuda.profiles.profilers import find_profiler
from verification.tasks.wcc import inputs
from verification.tasks.wcc.checker import Checker
from verification.tasks.wcc.device import CudaBuilder, Device
from verification.tasks.wcc.inputs import probe_cases
from verification.tasks.wcc.levels import LEVELS, levels_for, preset
from verification.tasks.wcc.options import WccOptions
from verification.tasks.wcc.task import WccTask
from verification.tasks.wcc.timing import LIBRARIES, Baselines, python_with

_TESTS = Path(__file__).resolve().parents[2] / "tests" / "verification"
_OPTIONS = WccOptions(device="gpu")
# A GPU may hide these, which is why the emulator checks too.
_EASILY_HIDDEN = ("lost_update.cu", "out_of_bounds.cu", "private_flag.cu")
_FAILED_LAUNCH = """__global__ void idle() {}
// Expected: runtime_error.
extern "C" void wcc_kernel(const int*, const int*, int, int*) { idle<<<1, 4096>>>(); }
"""


class WccChecks:
    def __init__(self, cache: Path, gpu: Gpu | None) -> None:
        self._cache, self._gpu = cache, gpu
        self._builder = CudaBuilder(cache, _OPTIONS.compile_seconds)

    def all(self) -> NamedChecks:
        levels = levels_for(self._gpu.architecture) if self._gpu else list(LEVELS)
        kernels = [*map(_read, sorted(_TESTS.glob("tasks/wcc/kernels/*.cu")))]
        kernels.append(Candidate.of("failed_launch.cu", _FAILED_LAUNCH))
        if "clustered" in levels:
            yield "CUDA's features", self._features
        yield from ((LEVELS[level], partial(self._level, level)) for level in levels)
        yield from ((kernel.entry, partial(self._kernel, kernel)) for kernel in kernels)
        yield from ((library, partial(self._library, library)) for library in LIBRARIES)
        yield "NVML", self._nvml
        yield "Nsight Compute", self._nsight

    def _features(self) -> Row:
        candidate = _read(_TESTS / "emulator/data/features.cu")
        names = re.findall(r"^FEATURE\((\w+)\)", candidate.text, re.MULTILINE)
        calls = [Call(name, schedule=Schedule.RANDOM) for name in names]

        def outcome(device: Device) -> str:
            runs = zip(names, device.runner.run(calls), strict=True)
            wrong = [name for name, run in runs if isinstance(run, Fault) or run.returned]
            return f"wrong: {', '.join(wrong)}" if wrong else "as on the host"

        arch = self._gpu.architecture if self._gpu else DEFAULT_ARCHITECTURE
        compiled = compile_cuda(
            candidate, arch, _OPTIONS.compile_seconds, CompileCache(self._cache)
        )
        emulated, real = self._on_both(compiled, outcome)
        return Row(emulated, real, {emulated, real} <= {"as on the host", NO_GPU})

    def _kernel(self, candidate: Candidate) -> Row:
        expected = re.findall(r"\w+", re.findall(r"Expected: ([^.;]*)", candidate.text)[0])
        emulated, real = self._on_both(
            self._builder.compile(candidate, self._gpu), _status_alone_on
        )
        is_excused = real == NO_GPU or candidate.entry in _EASILY_HIDDEN
        return Row(emulated, real, emulated in expected and (real in expected or is_excused))

    def _level(self, level: str) -> Row:
        candidate = preset(level)
        emulated = _status_alone_on(
            self._builder.on_emulator(self._builder.compile(candidate, self._gpu))
        )
        if not self._gpu:
            return Row(emulated, NO_GPU, emulated == "correct")
        verdict = WccTask(_OPTIONS, self._cache).evaluate(candidate)
        if not verdict.correct:
            return Row(emulated, f"{verdict.status}: {verdict.message}", False)
        # Against itself, a preset must earn nothing.
        own = [each for each in verdict.metrics["baselines"] if each["name"] == LEVELS[level]]
        is_even = all(each["speedup"]["low"] <= 1.05 >= 1 / each["speedup"]["high"] for each in own)
        said = f"correct, reward {verdict.reward:g}: {verdict.stages[-1].detail}"
        return Row(emulated, said, emulated == "correct" and is_even)

    def _library(self, library: str) -> Row:
        if not (self._gpu and python_with(library)):
            return Row("", NOT_INSTALLED if self._gpu else NO_GPU, True)
        graph = inputs.ranked_graph(_OPTIONS.graph_type, _OPTIONS.graph_size)
        timed = Baselines(self._builder, self._gpu, graph, fresh_seed()).time_library(library)
        return Row("", f"correct, {timed.median:,.1f} µs a call", True)

    def _nvml(self) -> Row:
        if not self._gpu:
            return Row("", NO_GPU, True)
        with closing(Nvml()) as nvml:
            gpu = nvml.find_gpus()[0]
            card, reading = gpu.card(), gpu.read()
        return Row("", f"{card}; {reading}", bool(card["name"] and reading))

    def _nsight(self) -> Row:
        if not (self._gpu and find_profiler(amd=False)):
            return Row("", NOT_INSTALLED if self._gpu else NO_GPU, True)
        longest = WccTask(_OPTIONS, self._cache).profile(preset("ecl_cc")).kernels[0]
        wanted = {"microseconds", "l2_hit_percent", "sm_percent", "occupancy_percent"}
        wanted |= {"dram_percent", "l2_percent", "shared_percent", "instructions_per_second"}
        return Row("", f"{longest.name}: {longest.figures}", wanted <= longest.figures.keys())

    def _on_both(self, compiled: Compiled, outcome: Callable[[Device], str]) -> tuple[str, str]:
        emulated, gpu = outcome(self._builder.on_emulator(compiled)), self._gpu
        if not gpu:
            return emulated, NO_GPU
        with gpu.alone():
            return emulated, outcome(self._builder.on_gpu(compiled, gpu))


def _read(path: Path) -> Candidate:
    return Candidate.of(path.name, path.read_text("utf-8"))


def _status_alone_on(device: Device) -> str:
    checker, seed, size = Checker(device), fresh_seed(), _OPTIONS.graph_size
    sample = (inputs.sample_case(seed, index) for index in range(_OPTIONS.statement.samples))
    checker.check([*inputs.corner_cases(seed), *sample, *inputs.large_cases(seed, size)])
    checker.check(probe_cases(seed, size))
    return checker.failure.status.value if checker.failure else "correct"

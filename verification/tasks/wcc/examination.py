"""One evaluation of a `wcc` candidate, from its compile to its measurement."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from verification.core.candidate import Candidate
from verification.core.task import Findings
from verification.core.timing import CORRECT_REWARD
from verification.core.verdict import Status
from verification.cuda.call import Schedule
from verification.cuda.compile import Compiled, CompileError
from verification.cuda.gpu import Gpu
from verification.cuda.ptx.syntax import UnsupportedError
from verification.cuda.reports import Resources
from verification.estimate.counts import NoEstimateError
from verification.estimate.gpus import GPUS
from verification.estimate.profiler import UNLIMITED, Emulated, estimate_from, observer_settings
from verification.estimate.ranking import add_estimate, note_check_of_counts
from verification.sandbox import confinement
from verification.tasks.wcc import PTX_ARTIFACT, SOURCE_ARTIFACT, inputs
from verification.tasks.wcc.case import LARGEST_SAMPLE, Case
from verification.tasks.wcc.checker import Checker
from verification.tasks.wcc.control import run_control
from verification.tasks.wcc.counterexample import rejection_for
from verification.tasks.wcc.device import CudaBuilder, Device, Run
from verification.tasks.wcc.inputs import probe_cases
from verification.tasks.wcc.options import WccOptions
from verification.tasks.wcc.own_files import (
    case_to_replay,
    chosen_graph,
    describe_graph,
    reading_of_own_graph,
)
from verification.tasks.wcc.races import races_in
from verification.tasks.wcc.timing import Baselines, time_candidate

_RACE_SAMPLES, _PROFILED_INSTRUCTIONS = 6, 100_000_000
_NO_REPLAY = "its device work, replayed without its host code, did not give its labels"
_COUNTERS = (
    *("modelled_cost", "thread_instructions", "warp_instructions", "memory_requests"),
    *("memory_sectors", "atomics", "launches", "copied_bytes"),
)


class Examination:
    def __init__(
        self, options: WccOptions, cache: Path, gpu: Gpu | None, findings: Findings
    ) -> None:
        self._options, self._gpu, self._findings = options, gpu, findings
        self._graph, self._replay = chosen_graph(options), case_to_replay(options)
        self._samples_passed, self._estimated = 0, ""
        self._checkers: list[Checker] = []
        self._builder = CudaBuilder(cache, options.compile_seconds)
        findings.metrics |= self._graph.counts
        if reading := reading_of_own_graph(options):
            findings.metrics["graph_format"] = reading.format
            findings.notes.append(f"Its graph is {describe_graph(options)}")
        findings.pac, findings.sandbox = options.statement, confinement().label
        findings.toolchain |= self._builder.toolchain.versions
        findings.toolchain |= {"driver": gpu.driver} if gpu else {}

    def run(self, candidate: Candidate) -> tuple[str, float]:
        findings, compiled = self._findings, self._build(candidate)
        seed = findings.draw_seed()
        try:
            self._verify(self._builder.on_emulator(compiled), seed)
        except UnsupportedError as error:
            if not self._gpu:
                raise
            findings.notes.append(f"Only the GPU checked it ({error})")
        if not self._gpu:
            estimated = self._estimated and f"{self._estimated}, for the ranked graph"
            return self._succeed(estimated or _describe_cost(findings.metrics), CORRECT_REWARD)
        self._tell(f"waiting for the {self._gpu.name}")
        with self._gpu.alone():
            checker = self._verify(self._builder.on_gpu(compiled, self._gpu), seed)
            self._tell("timing")
            baselines = Baselines(self._builder, self._gpu, self._graph, seed)
            timed = time_candidate(checker, baselines, findings)
            self._conclude(checker)
        assert timed is not None
        measured, reward = timed
        return self._succeed(". ".join(filter(None, (measured, self._estimated))), reward)

    def _build(self, candidate: Candidate) -> Compiled:
        findings = self._findings
        self._tell("compiling")
        try:
            compiled = self._builder.compile(candidate, self._gpu)
        except CompileError as error:
            findings.output = error.log
            raise
        findings.keep(SOURCE_ARTIFACT, candidate.code.encode(errors="replace"))
        findings.keep(PTX_ARTIFACT, compiled.ptx.encode())
        findings.metrics |= _metrics_of_kernels(compiled.resources)
        findings.passed(_describe_kernels(findings.metrics))
        return compiled

    def _verify(self, device: Device, seed: int) -> Checker:
        checker = Checker(device)
        size, samples = self._options.graph_size, self._options.statement.samples

        def on_batch(checked: int) -> None:
            self._samples_passed = 0 if checker.failure else max(self._samples_passed, checked)
            self._tell(f"{checked:,} of {samples:,} random graphs on the {device.name}")

        if self._replay:
            checker.check([self._replay])
            self._conclude(checker)
        self._tell("corner cases")
        checker.check(inputs.corner_cases(seed))
        checker.check_sample((inputs.sample_case(seed, i) for i in range(samples)), on_batch)
        self._conclude(checker)

        self._tell("large graphs")
        checker.check(inputs.large_cases(seed, size))
        checker.check(probe_cases(seed, size))
        for run in checker.check(self._ranked_cases(seed, counts=not device.is_gpu)):
            if run.case.counts and run.counters and not checker.failure:
                self._findings.metrics |= _metrics_of_counters(run.counters)
                self._note_replay(run)
        self._conclude(checker)
        if not device.is_gpu:
            self._estimate(checker)
            cases = (inputs.sample_case(seed, index) for index in range(_RACE_SAMPLES))
            self._findings.metrics["races"] = races_in(device, cases)
        if unchecked := list(dict.fromkeys(checker.unchecked)):
            self._findings.metrics["unchecked"] = unchecked
            note = f"Unchecked, as past the emulator's budget: {', '.join(unchecked)}"
            self._findings.notes.append(note)
        self._checkers.append(checker)
        return checker

    def _estimate(self, checker: Checker) -> None:
        """In a call of its own, as the device then reports that GPU's multiprocessors."""
        gpu, compiled = GPUS.get(self._options.estimate_for), checker.device.runner.compiled
        if not gpu or "modelled_cost" not in self._findings.metrics:
            return
        profiler = observer_settings(gpu, _PROFILED_INSTRUCTIONS, UNLIMITED)
        case = self._ranked_cases(0, counts=False)[-1]
        (run,) = checker.check([replace(case, profiler=profiler, large=True, is_ranked=True)])
        self._conclude(checker)
        spills = {each.symbol: each.spill_bytes for each in compiled.resources}
        try:
            if not run.reports:
                raise NoEstimateError("the ranked graph is past the budget on a whole GPU")
            emulated = Emulated(run.reports, compiled.place, spills)
            estimate = estimate_from([emulated], gpu, compiled.candidate.files)
        except NoEstimateError as error:
            self._findings.notes.append(f"There is no estimate: {error}")
        else:
            self._estimated = add_estimate(self._findings, estimate)
            self._note_replay(run)

    def _note_replay(self, run: Run) -> None:
        if run.case.is_ranked:
            note_check_of_counts(self._findings, "replay", None if run.is_replayed else _NO_REPLAY)

    def _ranked_cases(self, seed: int, *, counts: bool) -> list[Case]:
        """The counted one has a fixed seed, so that equal candidates tie."""
        graph, own = self._graph, self._options.graph
        family, name = (inputs.OWN, own.name) if own else (inputs.CHOSEN, "the ranked graph")
        large = not own or graph.vertices > LARGEST_SAMPLE
        is_ranked = counts and self._options.estimate_for not in GPUS
        counted = Case(graph, family, name, large=large, counts=counts, is_ranked=is_ranked)
        at_random = Case(graph, family, name, Schedule.RANDOM, seed, large=large)
        return [at_random, counted] if own else [counted]

    def _conclude(self, checker: Checker) -> None:
        self._findings.metrics["families"] = checker.families
        self._findings.output = checker.device.runner.output
        if checker.failure:
            if self._gpu and checker.device.is_gpu:
                graph = checker.failure.case.graph
                run_control(
                    self._builder, self._gpu, [Case(graph, inputs.CHOSEN, "the same graph")]
                )
            if checker.failure.status is Status.INCORRECT:
                self._log_calls([*self._checkers, checker])
            self._tell("shrinking the counterexample")
            rejection = rejection_for(checker.failure, self._findings.keep)
            if races := (rejection.counterexample or {}).get("races"):
                self._findings.metrics["races"] = races
            raise rejection

    def _succeed(self, measured: str, reward: float) -> tuple[str, float]:
        self._log_calls(self._checkers)
        self._findings.passed("all three invariants hold, and the device does the work")
        self._findings.passed(measured)
        return measured, reward

    def _log_calls(self, checkers: list[Checker]) -> None:
        calls = (f"calls on the {each.device.name}: {each.graphs:,}" for each in checkers)
        self._findings.passed(", ".join(dict.fromkeys(calls)))

    def _tell(self, doing: str) -> None:
        self._findings.watch(doing, self._samples_passed)


def _metrics_of_kernels(kernels: Sequence[Resources]) -> dict[str, Any]:
    return {
        "kernels": [{"name": each.name, **asdict(each)} for each in kernels],
        "registers": max((each.registers for each in kernels), default=0),
        "shared_bytes": max((each.shared_bytes for each in kernels), default=0),
        "spill_bytes": sum(each.spill_store_bytes for each in kernels),
    }


def _metrics_of_counters(counters: Mapping[str, int]) -> dict[str, Any]:
    """Divergence is the share of lanes that sat idle while their warp ran an instruction."""
    lanes = 32 * counters["warp_instructions"]
    divergence = 1 - counters["thread_instructions"] / lanes if lanes else 0.0
    return {**{name: counters[name] for name in _COUNTERS}, "divergence": round(divergence, 4)}


def _describe_kernels(metrics: dict[str, Any]) -> str:
    return (
        f"at most {metrics['registers']} registers and {metrics['shared_bytes']:,} bytes of shared "
        f"memory a kernel; {metrics['spill_bytes']:,} bytes spilled"
    )


def _describe_cost(metrics: dict[str, Any]) -> str:
    if "modelled_cost" not in metrics:
        return "No modelled cost, as the ranked graph is past the budget"
    return f"A modelled cost of {metrics['modelled_cost']:,} on the ranked graph"

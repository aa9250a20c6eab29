"""Times a candidate against eager PyTorch and torch.compile, and says what that earns."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress, count, takewhile
from operator import truediv
from typing import Any, Literal

from verification.core.timing import BASELINE_REWARDS, CORRECT_REWARD, Estimate, Timing
from verification.tasks.operators.candidate_process import CandidateProcess
from verification.tasks.operators.guest_client import Call, GuestError, Inputs, Purpose
from verification.tasks.operators.reference import Reference, Sample, Variation, derived

EAGER, COMPILED, CANDIDATE = "eager", "torch.compile", "candidate"
_WARM_UPS, _FEWEST_ROUNDS, _MOST_ROUNDS = 2, 11, 301
_BATCHES, _MOST_IN_A_BATCH, _BATCH_SECONDS, _BATCH_BYTES = 3, 32, 1.0, 2**31
# In a batch there are gaps between the calls, and a GPU that works on may lower its clock.
_SLACK, _GAP_MICROSECONDS = 1.25, 5.0


@dataclass(frozen=True)
class TimedRounds:
    microseconds: Mapping[str, list[float]]
    """Each side's, round by round."""
    moved_bytes: int
    clock: Literal["wall", "cupti", "batch"] = "wall"
    """What gave the candidate's time."""
    note: str = ""

    @cached_property
    def timing(self) -> Timing:
        """Speedups are ratios within a round, so that a machine that drifts cancels out."""
        others = dict(self.microseconds)
        own = others.pop(CANDIDATE)
        return Timing(
            Estimate.of(own),
            {side: Estimate.of(times) for side, times in others.items()},
            {side: Estimate.of(map(truediv, times, own)) for side, times in others.items()},
        )

    @property
    def reward(self) -> float:
        """Beating torch.compile counts only if eager is beaten too."""
        beaten = takewhile(bool, self.timing.beaten)
        return max(compress(BASELINE_REWARDS, beaten), default=CORRECT_REWARD)

    @property
    def metrics(self) -> dict[str, Any]:
        timing, gain = self.timing, self.timing.speedups[EAGER]
        times = {side: round(time.median / 1000, 6) for side, time in timing.baselines.items()}
        return timing.metrics | {
            "ref_time_ms": times[EAGER],
            "new_time_ms": round(timing.call.median / 1000, 6),
            "compile_time_ms": times.get(COMPILED),
            "speedup": gain.median,
            "speedup_interval": [gain.low, gain.high],
            "relative_time": float(f"{100 / max(gain.median, 0.001):.4g}"),
            "clock": self.clock,
            "rounds": len(self.microseconds[EAGER]),
        }

    def __str__(self) -> str:
        return f"{self.timing.call.median / 1000:,.4g} ms a call; {self.timing.describe_speedups()}"


def compile_reference(reference: Reference, seed: int, seconds: float) -> str | None:
    """Returns why torch.compile cannot take part, if it cannot."""
    inputs = reference.draw(derived(seed, "compile"), Variation(), once=True)
    reference.inductor_cache.restore()
    with reference.blamed():
        try:
            reference.guest.ask("compile", seconds_allowed=seconds)
            reference.guest.call("compiled", inputs, "check", seconds)
        except GuestError as error:
            if error.details.get("ended"):
                raise GuestError(f"under torch.compile {error}; try --against eager") from None
            return str(error)[:200]
    reference.inductor_cache.keep()
    return None


def time_rounds(
    reference: Reference,
    candidate: CandidateProcess,
    run: Callable[[Sample, Purpose], Call],
    seed: int,
    seconds: float,
    *,
    with_compiled: bool,
) -> TimedRounds:
    """Every round has new inputs, and `run` checks its outputs. The sides take turns to lead."""

    def baseline(model: str, sample: Sample, purpose: Purpose) -> Call:
        with reference.blamed():
            return reference.guest.call(model, sample.inputs, purpose)

    def draw(name: object) -> Sample:
        return reference.sample(derived(seed, f"timed {name}"), Variation(), once=True)

    def run_round(number: int, sample: Sample) -> int:
        order = [*sides][number % len(sides) :] + [*sides][: number % len(sides)]
        for side in order[:: 1 if number // len(sides) % 2 else -1]:
            calls[side].append(sides[side](sample, purpose))
        return sum(x.layout.size for x in (*sample.inputs.tensors, *sample.outputs))

    can_trace = reference.has_gpu and _device_seconds(baseline("eager", draw("trace"), "trace"))
    purpose: Purpose = "trace" if can_trace else "time"
    sides: dict[str, Callable[[Sample, Purpose], Call]] = {EAGER: partial(baseline, "eager")}
    if with_compiled:
        sides[COMPILED] = partial(baseline, "compiled")
    sides[CANDIDATE] = run
    calls: dict[str, list[Call]] = {side: [] for side in sides}
    deadline = time.monotonic() + seconds
    for number in count(-_WARM_UPS):
        moved_bytes = run_round(number, draw(number))
        if number + 1 >= (_MOST_ROUNDS if time.monotonic() < deadline else _FEWEST_ROUNDS):
            break
    timed = {side: own[_WARM_UPS:] for side, own in calls.items()}
    if not can_trace:
        return _by_the_judges_clock(timed, moved_bytes)
    inputs = reference.draw(derived(seed, "batch"), Variation(), once=True)
    in_batches = _seconds_in_batches(reference, candidate, inputs, timed[CANDIDATE], moved_bytes)
    return by_the_gpus_clock(timed, moved_bytes, in_batches)


def by_the_gpus_clock(
    calls: Mapping[str, Sequence[Call]], moved_bytes: int, in_batches: float
) -> TimedRounds:
    """The candidate's process could forge its time, so it must agree with that `in_batches`."""
    microseconds = {side: [1e6 * _device_seconds(x) for x in own] for side, own in calls.items()}
    claimed, outside = statistics.median(microseconds[CANDIDATE]), 1e6 * in_batches
    if min(microseconds[CANDIDATE]) and outside <= _SLACK * claimed + _GAP_MICROSECONDS:
        return TimedRounds(microseconds, moved_bytes, "cupti")
    microseconds[CANDIDATE] = [max(outside, _GAP_MICROSECONDS)] * len(calls[CANDIDATE])
    note = (
        f"Its own process reported {claimed:,.1f} µs on the GPU, but by the judge's clock a batch "
        f"took {outside:,.1f} µs a call, so that counts. Waiting for the GPU in a call can cause it"
    )
    return TimedRounds(microseconds, moved_bytes, "batch", note)


def _by_the_judges_clock(calls: Mapping[str, Sequence[Call]], moved_bytes: int) -> TimedRounds:
    # What an order and its answer cost is learnt from the reference, whose own clock is honest.
    overhead = statistics.quantiles(x.seconds - x.answer["seconds"] for x in calls[EAGER])[0]
    # At most half is taken off, so that noise in that cost cannot make a call seem to take nothing.
    microseconds = {
        side: [1e6 * max(each.seconds - overhead, each.seconds / 2) for each in own]
        for side, own in calls.items()
    }
    is_coarse = statistics.median(each.seconds for each in calls[CANDIDATE]) < 2 * overhead
    note = "The call is too short to time well, so its time is an upper bound" * is_coarse
    return TimedRounds(microseconds, moved_bytes, "wall", note)


def _seconds_in_batches(
    reference: Reference,
    candidate: CandidateProcess,
    inputs: Inputs,
    timed: Sequence[Call],
    moved_bytes: int,
) -> float:
    """One call's share of a batch. Noise is resolved in the candidate's favour."""
    fitting = _BATCH_SECONDS / min(x.seconds for x in timed), _BATCH_BYTES / (moved_bytes or 1)
    calls = max(1, int(min(_MOST_IN_A_BATCH, *fitting)))
    leads, batches = [], []
    for _ in range(_BATCHES):
        with reference.blamed():
            leads.append(reference.guest.time_lead(calls))
        batches.append(candidate.time_batch(inputs, calls))
    return (min(batches) - statistics.median(leads)) / calls


def _device_seconds(call: Call) -> float:
    """0 if there is none."""
    seconds = call.answer.get("device_seconds")
    return seconds if isinstance(seconds, float) and 0 < seconds <= call.seconds else 0

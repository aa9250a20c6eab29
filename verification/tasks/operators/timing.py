"""Times a candidate against eager PyTorch and torch.compile, and says what that earns."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count, takewhile
from operator import truediv
from typing import Any

from verification.core.timing import BASELINE_REWARDS, CORRECT_REWARD, Estimate, Timing
from verification.tasks.operators.guest_client import Call, GuestError, Inputs
from verification.tasks.operators.reference import Reference, Sample, Variation, derived

EAGER, COMPILED, CANDIDATE = "eager", "torch.compile", "candidate"
_WARM_UPS, _FEWEST_ROUNDS, _MOST_ROUNDS = 2, 11, 301


@dataclass(frozen=True)
class TimedRounds:
    microseconds: Mapping[str, list[float]]
    """Each side's, round by round."""
    moved_bytes: int
    is_coarse: bool = False
    """Whether the candidate's call takes less time than asking its process for the call."""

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
            "rounds": len(self.microseconds[EAGER]),
        }

    def __str__(self) -> str:
        return f"{self.timing.call.median / 1000:,.4g} ms a call; {self.timing.describe_speedups()}"


def compile_reference(reference: Reference, seed: int, seconds: float) -> str | None:
    """Returns why torch.compile cannot take part, if it cannot."""
    inputs = reference.draw(derived(seed, "compile"), Variation(), once=True)
    with reference.blamed():
        try:
            reference.guest.ask("compile", seconds_allowed=seconds)
            reference.guest.call("compiled", inputs, "check", seconds)
        except GuestError as error:
            if error.details.get("ended"):
                raise GuestError(f"under torch.compile {error}; try --against eager") from None
            return str(error)[:200]
    return None


def time_rounds(
    reference: Reference,
    run: Callable[[Sample], Call],
    seed: int,
    seconds: float,
    *,
    with_compiled: bool,
) -> TimedRounds:
    """Every round has new inputs, and `run` checks its outputs. The sides take turns to lead."""

    def baseline(model: str, inputs: Inputs) -> Call:
        with reference.blamed():
            return reference.guest.call(model, inputs, "time")

    sides: dict[str, Callable[[Sample], Call]] = {EAGER: lambda it: baseline("eager", it.inputs)}
    if with_compiled:
        sides[COMPILED] = lambda it: baseline("compiled", it.inputs)
    sides[CANDIDATE] = run
    calls: dict[str, list[Call]] = {side: [] for side in sides}
    deadline = time.monotonic() + seconds
    for number in count(-_WARM_UPS):
        sample = reference.sample(derived(seed, f"timed {number}"), Variation(), once=True)
        order = [*sides][number % len(sides) :] + [*sides][: number % len(sides)]
        for side in order[:: 1 if number // len(sides) % 2 else -1]:
            calls[side].append(sides[side](sample))
        if number + 1 >= (_MOST_ROUNDS if time.monotonic() < deadline else _FEWEST_ROUNDS):
            break
    # What an order and its answer cost is learnt from the reference, whose own clock is honest.
    overhead = statistics.quantiles(x.seconds - x.answer["seconds"] for x in calls[EAGER])[0]
    # At most half is taken off, so that noise in that cost cannot make a call seem to take nothing.
    microseconds = {
        side: [1e6 * max(each.seconds - overhead, each.seconds / 2) for each in own[_WARM_UPS:]]
        for side, own in calls.items()
    }
    is_coarse = statistics.median(each.seconds for each in calls[CANDIDATE]) < 2 * overhead
    return TimedRounds(
        microseconds,
        sum(x.layout.size for x in (*sample.inputs.tensors, *sample.outputs)),
        is_coarse,
    )

"""Times a candidate against eager PyTorch and torch.compile, and says what that earns."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any

from verification.core.timing import Estimate
from verification.tasks.operators.guest_client import Call, GuestError, Inputs
from verification.tasks.operators.reference import Reference, Sample, Variation, derived

CORRECT_REWARD = 1.0
EAGER, COMPILED, CANDIDATE = "eager", "torch.compile", "candidate"

_REWARDS = {EAGER: 2.0, COMPILED: 3.0}
_MARGIN = 1.05
_WARM_UPS, _FEWEST_ROUNDS, _MOST_ROUNDS = 2, 11, 301


@dataclass(frozen=True)
class Race:
    microseconds: Mapping[str, list[float]]
    """Each side's, round by round."""
    moved_bytes: int
    is_coarse: bool = False
    """Whether the candidate's call is shorter than the order for it."""

    def time_of(self, side: str) -> Estimate:
        return Estimate.of(self.microseconds[side])

    @property
    def speedups(self) -> dict[str, Estimate]:
        """Of ratios within a round, so that a machine that drifts cancels out."""
        own = self.microseconds[CANDIDATE]
        return {
            side: Estimate.of(theirs / ours for theirs, ours in zip(times, own, strict=True))
            for side, times in self.microseconds.items()
            if side != CANDIDATE
        }

    @property
    def reward(self) -> float:
        """A speedup counts only if its whole interval clears the margin, and those before it do."""
        reward = CORRECT_REWARD
        for side, gain in self.speedups.items():
            if gain.low <= _MARGIN:
                break
            reward = _REWARDS[side]
        return reward

    @property
    def metrics(self) -> dict[str, Any]:
        own, gains = self.time_of(CANDIDATE), self.speedups
        compiled = self.time_of(COMPILED).median / 1000 if COMPILED in gains else None
        return {
            "ref_time_ms": round(self.time_of(EAGER).median / 1000, 6),
            "new_time_ms": round(own.median / 1000, 6),
            "compile_time_ms": compiled and round(compiled, 6),
            "speedup": gains[EAGER].median,
            "speedup_interval": [gains[EAGER].low, gains[EAGER].high],
            "relative_time": float(f"{100 / max(gains[EAGER].median, 0.001):.4g}"),
            "rounds": len(self.microseconds[EAGER]),
            "call_microseconds": own.median,
            "call_interval": [own.low, own.high],
            "baselines": [
                {"name": side, "microseconds": asdict(self.time_of(side)), "speedup": asdict(gain)}
                for side, gain in gains.items()
            ],
        }

    def __str__(self) -> str:
        gains = " and ".join(
            f"{gain.median:.2f}× over {side} ({gain.low:.2f} to {gain.high:.2f})"
            for side, gain in self.speedups.items()
        )
        return f"{self.time_of(CANDIDATE).median / 1000:,.4g} ms a call; {gains}"


def compile_reference(reference: Reference, seed: int, seconds: float) -> str | None:
    """Returns why torch.compile cannot take part, if it cannot."""
    inputs = reference.draw(derived(seed, "compile"), Variation())
    with reference.blamed():
        try:
            reference.guest.ask("compile", seconds_allowed=seconds)
            reference.guest.call("compiled", inputs, "check", seconds)
        except GuestError as error:
            if error.details.get("ended"):
                raise GuestError(f"under torch.compile {error}; try --against eager") from None
            return str(error)[:200]
    return None


def race(
    reference: Reference,
    run: Callable[[Sample], Call],
    seed: int,
    seconds: float,
    *,
    with_compiled: bool,
) -> Race:
    """Every round has new inputs, and `run` checks its outputs. The sides take turns to lead."""

    def rival(model: str, inputs: Inputs) -> Call:
        with reference.blamed():
            return reference.guest.call(model, inputs, "time")

    sides: dict[str, Callable[[Sample], Call]] = {EAGER: lambda it: rival("eager", it.inputs)}
    if with_compiled:
        sides[COMPILED] = lambda it: rival("compiled", it.inputs)
    sides[CANDIDATE] = run
    calls: dict[str, list[Call]] = {side: [] for side in sides}
    deadline = time.monotonic() + seconds
    for number in count(-_WARM_UPS):
        sample = reference.sample(derived(seed, f"timed {number}"), Variation())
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
    return Race(
        microseconds,
        sum(x.layout.size for x in (*sample.inputs.tensors, *sample.outputs)),
        is_coarse,
    )

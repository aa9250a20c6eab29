"""What a run's steps add up to. The command, the log and the page all say it from here."""

import math
from collections.abc import Sequence
from typing import Any

from storage.records import Stage, Step

FUNNEL = {
    "parsed": "Parsed",
    "built": "Built",
    "correct": "Correct",
    "faster": "Over 5% faster than the baseline",
    "past_target": "Past the target",
}

REWARD_PREFIX = "reward/"
"""What begins the metric of each of a script's reward functions."""

_WATCHED_STEPS = 3


def of_stage(steps: Sequence[Step], stage: Stage) -> list[Step]:
    return sorted((each for each in steps if each.stage == stage), key=lambda each: each.number)


def warning_about(steps: Sequence[Step]) -> str | None:
    """One such step is chance. Several in a row mean that nothing is being learnt."""
    last = [each.metrics for each in of_stage(steps, Stage.GRPO)[-_WATCHED_STEPS:]]
    if len(last) < _WATCHED_STEPS:
        return None
    if all(each.get("distinct") == 1 and each["episodes"] > 1 for each in last):
        return f"The policy has collapsed to one answer, for {_WATCHED_STEPS} steps now."
    if all(each.get("equal_groups") == 1 for each in last):
        return (
            f"All rewards in each group were equal for {_WATCHED_STEPS} steps, so GRPO has "
            "nothing to learn from. Try a warm start, more generations or a larger model."
        )
    return None


def assessments(steps: Sequence[Step]) -> list[dict[str, Any]]:
    return [
        {
            "step": step.number,
            "samples": int(judged),
            "mean_reward": step.metrics["reward"],
            "standard_error": step.metrics["reward_spread"] / math.sqrt(judged),
        }
        for step in of_stage(steps, Stage.ASSESSMENT)
        if (judged := step.metrics["judged"]) > 1
    ]


def describe_gain(steps: Sequence[Step]) -> str | None:
    if len(found := assessments(steps)) < 2:
        return None
    first, last = found[0], found[-1]
    gain, error = (
        last["mean_reward"] - first["mean_reward"],
        math.hypot(first["standard_error"], last["standard_error"]),
    )
    before, after = (
        "{mean_reward:.2f} ± {standard_error:.2f} at step {step}".format(**each)
        for each in (first, last)
    )
    size = f", or {gain / error:+.1f} standard errors" if error > 1e-9 else ""
    return f"Mean reward of fresh samples: {before}, and {after}. That is {gain:+.2f}{size}."

"""An entropy bonus that lasts for as long as the reward rises."""

from collections.abc import Sequence
from statistics import mean

_COMPARED_STEPS = 10


def is_rising(rewards: Sequence[float]) -> bool:
    """Single steps are too noisy, so the newest are compared with as many before them."""
    if len(rewards) < 2 * _COMPARED_STEPS:
        return True
    return mean(rewards[-_COMPARED_STEPS:]) > mean(rewards[-2 * _COMPARED_STEPS : -_COMPARED_STEPS])

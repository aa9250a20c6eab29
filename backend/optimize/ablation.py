"""What a search has shown about its knobs. It uses only what was really tried."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from backend.tasks.kit import Knobs

Tried = Sequence[tuple[Knobs, float]]
"""Each correct candidate's knobs and objective."""

_FEWEST_TRIALS = 10


class SwitchEffect(NamedTuple):
    name: str
    off: float
    on: float


class ParameterImportance(NamedTuple):
    name: str
    importance: float
    best: int
    trials: int


def switch_effects(knobs: Mapping[str, Sequence[int]], tried: Tried) -> Iterator[SwitchEffect]:
    """From two candidates that differ in that switch alone: the best such pair."""
    known = {frozenset(settings.items()): objective for settings, objective in tried}
    for name in _switches(knobs):
        off_value, on_value = knobs[name]
        pairs = [
            (on, off)
            for settings, on in tried
            if settings[name] == on_value
            and (off := known.get(frozenset({**settings, name: off_value}.items())))
        ]
        if pairs:
            on, off = min(pairs)
            yield SwitchEffect(name, off, on)


def parameter_importances(
    knobs: Mapping[str, Sequence[int]], tried: Tried
) -> list[ParameterImportance]:
    """PED-ANOVA over the candidates with the best one's switches. Empty if those are few."""
    import optuna

    # Of two that tie, the search went on from the newer.
    best, _ = min(reversed(tried), key=lambda each: each[1], default=({}, 0))
    switches = _switches(knobs)
    alike = [each for each in tried if all(each[0][name] == best[name] for name in switches)]
    seen = {name: sorted({each[name] for each, _ in alike}) for name in knobs}
    parameters = {name: values for name, values in seen.items() if len(values) > 1}
    if len(alike) < _FEWEST_TRIALS or not parameters:
        return []
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study()
    for settings, objective in alike:
        trial = optuna.trial.create_trial(
            params={name: values.index(settings[name]) for name, values in parameters.items()},
            distributions={
                name: optuna.distributions.IntDistribution(0, len(values) - 1)
                for name, values in parameters.items()
            },
            value=math.log(objective),
        )
        study.add_trial(trial)
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        shares = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return [
        ParameterImportance(name, share, best[name], len(alike)) for name, share in shares.items()
    ]


def _switches(knobs: Mapping[str, Sequence[int]]) -> list[str]:
    return [name for name, values in knobs.items() if len(values) == 2]

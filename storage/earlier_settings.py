"""A job stores every option. One that it lacks was added later, and must not change its meaning."""

from collections.abc import Mapping
from typing import Any

# Such a job ranked by the modelled cost, or not at all.
_BEFORE_ESTIMATES = {"estimate_for": "none"}
_BY_TASK = {"wcc": _BEFORE_ESTIMATES, "operator": _BEFORE_ESTIMATES}


def as_they_were_meant(task: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {**_BY_TASK.get(task, {}), **settings}

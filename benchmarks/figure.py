"""A measured figure, with its target."""

from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    limit: float | None
    """None for one that only explains others."""
    unit: str = "s"
    more_is_better: bool = False

    @property
    def met(self) -> bool:
        if self.limit is None:
            return True
        return self.value >= self.limit if self.more_is_better else self.value < self.limit

"""Long series, cut down to what a chart can show without losing a spike."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from storage.store import Store

_BUCKETS = 300
_ROWS_AT_ONCE, _NEWEST_OF_ALL = 100_000, 20_000
_COLUMNS = ["id", "candidate_id", "objective", "time"]


def thinned(rows: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    """The rows where `y` is lowest and highest in each stretch of `x`, and the first and last."""
    return rows[_is_kept(rows[x].to_numpy(float), rows[y].to_numpy(float))]


def _is_kept(x: "np.ndarray[Any, Any]", y: "np.ndarray[Any, Any]") -> "np.ndarray[Any, Any]":
    kept = np.full(len(x), len(x) <= 2 * _BUCKETS)
    if not kept.all():
        stretch = (_BUCKETS * (x - x.min()) / (np.ptp(x) or 1)).astype(int)
        # A stretch with no value keeps a row too, which says how far the series had come.
        for extreme in (y, -y):
            least = np.full(_BUCKETS + 1, np.inf)
            np.fmin.at(least, stretch, extreme)
            hits = np.flatnonzero((extreme == least[stretch]) | np.isinf(least[stretch]))
            kept[hits[np.unique(stretch[hits], return_index=True)[1]]] = True
        kept[[0, -1]] = True
    return kept


class VerdictSeries:
    """Verdicts over time. It reads only what is new, and keeps every best so far."""

    def __init__(self, read: Callable[[int], Sequence[Sequence[Any]]]) -> None:
        self._read, self._lock = read, threading.Lock()
        self._rows = pd.DataFrame(columns=[*_COLUMNS, "number"], dtype=float)

    @classmethod
    def of_job(cls, store: Store, job_id: int) -> "VerdictSeries":
        return cls(lambda after: store.results.series_of_job(job_id, after, _ROWS_AT_ONCE))

    @classmethod
    def of_variant(cls, store: Store, task: str, variant: str) -> "VerdictSeries":
        return cls(lambda after: store.results.series(task, variant, after, _NEWEST_OF_ALL))

    def rows(self) -> pd.DataFrame:
        """Columns: `candidate_id`, `objective`, `time`, and `number`, the count until then."""
        with self._lock:
            while True:
                last, count = self._rows[["id", "number"]].iloc[-1] if len(self._rows) else (0, 0)
                if not (new := self._read(int(last))):
                    return self._rows
                added = pd.DataFrame(np.array(new, float), columns=_COLUMNS)
                added["number"] = count + 1 + added.index
                rows = pd.concat([self._rows, added], ignore_index=True)
                values, best = rows["objective"].to_numpy(), rows["objective"].cummin().ffill()
                is_new_best = (best.ne(best.shift()) & best.notna()).to_numpy()
                self._rows = rows[_is_kept(rows["time"].to_numpy(), values) | is_new_best]

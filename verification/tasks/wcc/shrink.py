"""Cuts a failure down to a small graph that fails in the same way.

Its limits count runs and instructions, not seconds, so a seed always gives the same result.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import breadth_first_order

from verification.core.errors import DeviceError
from verification.cuda.call import Fault, Schedule
from verification.cuda.ptx.syntax import UnsupportedError
from verification.tasks.wcc.case import Case
from verification.tasks.wcc.failure import OVER_BUDGET, Failure, failure_of
from verification.tasks.wcc.graph import Graph

_MOST_RUNS, _MOST_BATCHES, _MOST_WORK = 4000, 80, 300_000_000
# Work is in instructions. A fault costs a new process, and on a GPU so does a batch.
_WORK_PER_ENTRY, _FAULT_WORK, _GPU_PROCESS_WORK = 10, 3_000_000, 15_000_000
_GRAPHS_PER_BATCH, _PIECES_PER_CUT = 16, 16
_SLOW_KINDS = ("host_time", "wall_time", "limit")


def shrink(failure: Failure) -> Failure:
    if failure.kind in _SLOW_KINDS or failure.case.probe or failure.case.timed:
        return failure
    shrinker = _Shrinker(failure)
    with suppress(UnsupportedError, DeviceError):  # What was found so far is no less true.
        shrinker.run()
    return shrinker.best


class _Shrinker:
    def __init__(self, failure: Failure) -> None:
        self.best = failure
        self._runs = self._batches = self._work = 0

    def run(self) -> None:
        before = None
        while before is not self.best:
            before = self.best
            self._adopt_first_failing(_neighbourhoods(self.best))
            piece = max(self._graph.vertices // 2, 1)
            while piece:
                if not self._adopt_first_failing(_cuts(self._graph, piece)):
                    piece //= 2

    @property
    def _graph(self) -> Graph:
        return self.best.case.graph

    def _adopt_first_failing(self, graphs: Iterable[Graph]) -> bool:
        left, device = iter(graphs), self.best.device
        while self._has_effort_left() and (batch := list(islice(left, _GRAPHS_PER_BATCH))):
            self._batches += 1
            self._work += _GPU_PROCESS_WORK * device.is_gpu
            for run in device.run(case for graph in batch for case in self._tries(graph)):
                found = failure_of(run, device)
                self._runs += 1
                self._work += run.counters.get("thread_instructions", 0)
                self._work += _WORK_PER_ENTRY * len(run.case.graph.col_idx)
                if isinstance(run.result, Fault):
                    self._work += _GPU_PROCESS_WORK if device.is_gpu else _FAULT_WORK
                if found and found.kind == OVER_BUDGET:
                    self._work += run.case.instruction_budget
                if found and found.is_like(self.best):
                    self.best = found
                    return True
                if found and found.kind in _SLOW_KINDS:
                    self._work = _MOST_WORK
                if not self._has_effort_left():
                    break
        return False

    def _tries(self, graph: Graph) -> Iterator[Case]:
        """A race needs one interleaving, and another graph needs another."""
        case = replace(self.best.case, graph=graph, counts=False)
        yield case
        if case.schedule is not Schedule.LOCKSTEP:
            yield replace(case, schedule=Schedule.LOCKSTEP)
        for step in (1, 2):
            yield replace(case, schedule=Schedule.RANDOM, seed=self._runs + step)

    def _has_effort_left(self) -> bool:
        return self._runs < _MOST_RUNS and self._batches < _MOST_BATCHES and self._work < _MOST_WORK


def _neighbourhoods(failure: Failure) -> Iterator[Graph]:
    """The subgraphs around the vertex that shows the failure, from the smallest up."""
    graph = failure.case.graph
    centre = next((v for each in failure.violations for v in each.vertices), 0)
    near = breadth_first_order(graph.matrix, centre, return_predecessors=False)
    order = np.concatenate([near, np.setdiff1d(np.arange(graph.vertices), near)])
    size = 1
    while size < graph.vertices:
        yield _without(graph, order[size:])
        size += size // 2 or 1


def _cuts(graph: Graph, piece: int) -> Iterator[Graph]:
    """The graph without some vertices, with those merged into a neighbour, or without edges."""
    if piece < graph.vertices:
        yield from (_without(graph, some) for some in _pieces(graph.vertices, piece))
        yield from (_contracted(graph, some) for some in _pieces(graph.vertices, piece))
    edge_piece = piece * max(len(graph.edges) // graph.vertices, 1) if piece > 1 else 1
    for some in _pieces(len(graph.edges), edge_piece):
        yield Graph.from_edges(graph.vertices, np.delete(graph.edges, some, axis=0))


def _pieces(count: int, size: int) -> Iterator[NDArray[np.intp]]:
    """Ranges of indices, from the last back. If there are many, an even choice of them."""
    starts = range(0, count, size)[::-1]
    for start in starts[:: len(starts) // (2 * _PIECES_PER_CUT) + 1]:
        yield np.arange(start, min(start + size, count))


def _without(
    graph: Graph, dropped: NDArray[np.intp], edges: NDArray[np.int32] | None = None
) -> Graph:
    """The other vertices keep their order."""
    kept = np.ones(graph.vertices, bool)
    kept[dropped] = False
    edges = graph.edges if edges is None else edges
    return Graph.from_edges(int(kept.sum()), (kept.cumsum() - 1)[edges[kept[edges].all(axis=1)]])


def _contracted(graph: Graph, dropped: NDArray[np.intp]) -> Graph:
    heir = np.arange(graph.vertices, dtype=np.int32)
    linked = dropped[graph.row_ptr[dropped] < graph.row_ptr[dropped + 1]]
    heir[linked] = graph.col_idx[graph.row_ptr[linked]]
    edges = heir[graph.edges]
    return _without(graph, dropped, edges[edges[:, 0] != edges[:, 1]])

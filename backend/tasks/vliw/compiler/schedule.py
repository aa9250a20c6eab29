"""List scheduling: fills each cycle's slots with the most urgent operations that are ready."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence

from backend.tasks.vliw.compiler.ops import SHARED, Issue, Op, Timetable
from backend.tasks.vliw.compiler.plan import Plan
from verification.tasks.vliw.isa import BINARY_EFFECTS, ENGINES, SCRATCH_SIZE, SLOT_LIMITS, VLEN

# How far down a queue to look past operations that cannot go now. It bounds a cycle's work.
_LOOK_AHEAD = 24
# Operations that are under way for several cycles hold their sources and their results.
_SLACK_WORDS = 6 * VLEN


def one_slot_a_cycle(ops: Sequence[Op]) -> Timetable:
    return [
        [Issue(op, op.engine, lane if op.slots > 1 else None)]
        for op in ops
        for lane in range(op.slots)
    ]


def schedule(ops: Sequence[Op], plan: Plan) -> Timetable:
    return _Scheduler(ops, plan).run()


def _deadlines(ops: Sequence[Op], plan: Plan) -> dict[Op, int]:
    """The latest start of each operation, if every group is to end `stagger` after the last."""
    deadlines: dict[Op, int] = {}
    for op in reversed(ops):
        duration = plan.gather_weight if op.name == "gather" else 1
        start = deadlines[op] = deadlines.get(op, op.group * plan.stagger) - duration
        for earlier in (*op.sources, *op.after):
            deadlines[earlier] = min(start, deadlines.get(earlier, start))
    return deadlines


class _Scheduler:
    def __init__(self, ops: Sequence[Op], plan: Plan) -> None:
        self._ops = ops
        self._plan = plan
        self._pressure = Pressure(ops)
        deadlines = _deadlines(ops, plan)
        self._urgency = {op: (deadlines[op], place) for place, op in enumerate(ops)}
        self._blockers = {op: len(op.sources) + len(op.after) for op in ops}
        self._dependents: dict[Op, list[Op]] = defaultdict(list)
        self._roots: dict[int, list[Op]] = defaultdict(list)
        for op in ops:
            for earlier in (*op.sources, *op.after):
                self._dependents[earlier].append(op)
            if op.group != SHARED and all(each.group == SHARED for each in op.sources + op.after):
                self._roots[op.group].append(op)
                self._blockers[op] += 1  # Until its group is let in.
        self._left_in_group = Counter(op.group for op in ops)
        self._waiting_groups = sorted(self._roots, reverse=True)

        self._ready: dict[str, list[tuple[int, int]]] = {engine: [] for engine in ENGINES}
        self._started: set[Op] = set()
        self._next_in_order = 0
        self._short_of_scratch = False
        self._under_way: dict[str, tuple[Op, int]] = {}
        # The cycle being filled.
        self._bundle: list[Issue] = []
        self._free: dict[str, int] = {}
        self._finished: list[Op] = []

    def run(self) -> Timetable:
        for op in self._ops:
            if not self._blockers[op]:
                heapq.heappush(self._ready[op.engine], self._urgency[op])
        for _ in range(self._plan.groups_in_flight):
            self._let_next_group_in()
        timetable: Timetable = []
        while len(self._started) < len(self._ops) or self._under_way:
            self._bundle, self._free, self._finished = [], dict(SLOT_LIMITS), []
            self._fill_cycle()
            if self._bundle:
                timetable.append(self._bundle)
            for op in self._finished:
                self._unblock(self._dependents[op])
                self._left_in_group[op.group] -= 1
                if op.group != SHARED and not self._left_in_group[op.group]:
                    self._let_next_group_in()
        return timetable

    def _fill_cycle(self) -> None:
        under_way, self._under_way = self._under_way, {}
        for engine, (op, lane) in under_way.items():
            self._issue_lanes(op, engine, lane)
        if self._short_of_scratch:
            self._short_of_scratch = False
            self._start_next_in_order()
        for engine in ENGINES:
            self._fill(engine, self._ready[engine])
        if self._plan.offload:
            self._fill("alu", self._ready["valu"])

    def _fill(self, engine: str, queue: list[tuple[int, int]]) -> None:
        passed_over: list[tuple[int, int]] = []
        while queue and self._free[engine] and len(passed_over) < _LOOK_AHEAD:
            entry = heapq.heappop(queue)
            op = self._ops[entry[1]]
            if op in self._started:
                continue
            if engine != op.engine and op.name not in BINARY_EFFECTS:
                passed_over.append(entry)
            elif self._pressure.admits(op, at_once=engine == op.engine and op.slots == 1):
                self._start(op, engine)
            else:
                self._short_of_scratch = True
                passed_over.append(entry)
        for entry in passed_over:
            heapq.heappush(queue, entry)

    def _start_next_in_order(self) -> None:
        while (
            self._next_in_order < len(self._ops) - 1
            and self._ops[self._next_in_order] in self._started
        ):
            self._next_in_order += 1
        op = self._ops[self._next_in_order]
        if op not in self._started and not self._blockers[op] and self._free[op.engine]:
            self._start(op, op.engine)

    def _start(self, op: Op, engine: str) -> None:
        self._started.add(op)
        self._pressure.start(op)
        if engine != op.engine or op.slots > 1:
            self._issue_lanes(op, engine, 0)
        else:
            self._bundle.append(Issue(op, engine, None))
            self._free[engine] -= 1
            self._finish(op)

    def _issue_lanes(self, op: Op, engine: str, first: int) -> None:
        end = min(VLEN, first + self._free[engine])
        self._bundle += (Issue(op, engine, lane) for lane in range(first, end))
        self._free[engine] -= end - first
        if end < VLEN:
            self._under_way[engine] = op, end
        else:
            self._finish(op)

    def _finish(self, op: Op) -> None:
        self._pressure.finish(op)
        self._finished.append(op)

    def _let_next_group_in(self) -> None:
        if self._waiting_groups:
            self._unblock(self._roots[self._waiting_groups.pop()])

    def _unblock(self, ops: list[Op]) -> None:
        for op in ops:
            self._blockers[op] -= 1
            if not self._blockers[op]:
                heapq.heappush(self._ready[op.engine], self._urgency[op])


class Pressure:
    """Keeps a schedule within scratch, without ever blocking it for good.

    Room is set aside for all shared values and for running in program order. Operations that run
    ahead of that order share the rest, and the next one in order is always let through.
    """

    def __init__(self, ops: Sequence[Op]) -> None:
        # Scalars and vectors get separate parts of scratch, so their peaks add up.
        self._live = {1: 0, VLEN: 0}
        self._peak = {1: 0, VLEN: 0}
        readers = Counter(source for op in ops for source in op.sources if source.group != SHARED)
        self._readers = readers.copy()
        for op in ops:
            self.start(op)
            for width, words in self._live.items():
                self._peak[width] = max(self._peak[width], words)
            self.finish(op)
        shared = sum(op.width for op in ops if op.group == SHARED)
        self._room = SCRATCH_SIZE - shared - sum(self._peak.values()) - _SLACK_WORDS
        self._live, self._peak, self._readers = {1: 0, VLEN: 0}, {1: 0, VLEN: 0}, readers

    def admits(self, op: Op, *, at_once: bool) -> bool:
        """Whether `op` may run ahead. Done `at_once`, it can take a dying source's place."""
        if op.group == SHARED or not op.width:
            return True
        words = self._live[op.width] + op.width
        if at_once and any(
            each.width == op.width and self._readers[each] == 1 for each in op.sources
        ):
            words -= op.width
        growth = words - self._peak[op.width]
        if growth > 0:
            if sum(self._peak.values()) + growth > self._room:
                return False
            self._peak[op.width] = words
        return True

    def start(self, op: Op) -> None:
        if op.group != SHARED and op.width:
            self._live[op.width] += op.width

    def finish(self, op: Op) -> None:
        for source in op.sources:
            if source.group != SHARED:
                self._readers[source] -= 1
                if not self._readers[source]:
                    self._live[source.width] -= source.width

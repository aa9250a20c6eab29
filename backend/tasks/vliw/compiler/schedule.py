"""List scheduling: fills each cycle's slots with the most urgent operations that are ready."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence

from backend.tasks.vliw.compiler.ops import SHARED, Issue, Op, Timetable
from backend.tasks.vliw.compiler.plan import Plan
from backend.tasks.vliw.compiler.pressure import Pressure
from verification.tasks.vliw.isa import BINARY_EFFECTS, ENGINES, SLOT_LIMITS, VLEN

# How far down a queue to look past operations that cannot go now. It bounds a cycle's work.
_LOOK_AHEAD = 24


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

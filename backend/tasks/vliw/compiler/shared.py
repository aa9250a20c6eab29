"""The operations that are done once for all items: uniform words, and the filling of tables."""

from collections.abc import Sequence

from backend.tasks.vliw.compiler.ir import Entry, Region, Table
from backend.tasks.vliw.compiler.ops import SHARED, Op, Pick, picking
from verification.tasks.vliw.isa import VLEN


class SharedWork:
    """Equal requests get the same operation. New ones are appended to `ops`."""

    def __init__(self, ops: list[Op]) -> None:
        self._ops = ops
        self._known: dict[object, Op] = {}
        self._reads: dict[range, Op] = {}

    def const(self, number: int) -> Pick:
        return self._once(number, Op("load", "const", (), 1, SHARED, number))

    def iota(self) -> Pick:
        return self._once("iota", Op("load", "iota", (), VLEN, SHARED, slots=VLEN))

    def scalar(self, engine: str, name: str, operands: Sequence[Pick]) -> Pick:
        return self._once((name, *operands), picking(engine, name, [operands], 1, SHARED))

    def word_at(self, region: Region, address: int) -> Pick:
        """Neighbours share a `vload`."""
        window = _window(region, address)
        return Pick(self._read(window), address - window.start)

    def fill(self, tables: Sequence[Table]) -> dict[str, tuple[Op, ...]]:
        """The stores of each table, by its region's name. Call it after the last `word_at`."""
        needed = [_window(x.region, x.address) for table in tables for x in table.entries]
        windows = list(dict.fromkeys([*self._reads, *needed]))
        return {
            table.region.name: tuple(
                self._store(
                    table.entries[first : first + VLEN], table.region.start + first, windows
                )
                for first in range(0, len(table.entries), VLEN)
            )
            for table in tables
        }

    def _store(self, entries: Sequence[Entry], start: int, windows: Sequence[range]) -> Op:
        padded = [*entries, *[entries[0]] * (VLEN - len(entries))]
        picks = [(self.word_at(x.region, x.address), self.const(x.mask)) for x in padded]
        packed = picking("alu", "^", picks, VLEN, SHARED)
        store = picking("store", "vstore", [(self.const(start), Pick(packed))], 0, SHARED)
        overwritten = (x for x in windows if x.start < start + VLEN and start < x.stop)
        store.after = tuple(map(self._read, overwritten))
        self._ops += packed, store
        return store

    def _read(self, window: range) -> Op:
        if window not in self._reads:
            name = "vload" if len(window) == VLEN else "load"
            read = picking("load", name, [[self.const(window.start)]], len(window), SHARED)
            self._reads[window] = self._once(window, read).op
        return self._reads[window]

    def _once(self, key: object, op: Op) -> Pick:
        if self._known.setdefault(key, op) is op:
            self._ops.append(op)
        return Pick(self._known[key])


def _window(region: Region, address: int) -> range:
    if region.length < VLEN:
        return range(address, address + 1)
    start = min(address - (address - region.start) % VLEN, region.addresses.stop - VLEN)
    return range(start, start + VLEN)

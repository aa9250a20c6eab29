"""Finds memory for tables: regions that have become idle, then words that nothing reads again."""

from collections.abc import Collection, Iterable

from backend.tasks.vliw.compiler.intervals import Intervals, within
from backend.tasks.vliw.compiler.ir import Entry, Kernel, Node, Region, Table
from verification.tasks.vliw.isa import VLEN

Entries = tuple[Entry, ...]


def place_tables(
    kernel: Kernel, wanted: Iterable[Entries], served: Collection[Node], still_read: Iterable[range]
) -> dict[Entries, Table]:
    """Those that fit. Of the `served` loads, only the addresses `still_read` must stay intact."""
    taken = [*still_read, *_other_accesses(kernel, served)]
    last = max((region.addresses.stop for region in kernel.regions), default=0)
    # A `vload` at the last record reads on beyond it.
    taken.append(range(last - VLEN, last))
    # An idle region comes first: nothing has to be read from it before it is written.
    spare = [x.addresses for x in kernel.regions if x.writable and not x.is_result]
    spare += _joined(x.addresses for x in kernel.regions if x.expendable and not x.writable)
    tables = {}
    for entries in sorted(wanted, key=len, reverse=True):
        length = -(-len(entries) // VLEN) * VLEN
        if (start := _first_gap(spare, taken, length)) is not None:
            tables[entries] = Table(Region(f"table at {start}", start, length), entries)
            taken.append(tables[entries].region.addresses)
    return tables


def _other_accesses(kernel: Kernel, served: Collection[Node]) -> Iterable[range]:
    """A load from a constant address is not among them: it is done before the tables are filled."""
    ranges = Intervals(kernel.items)
    for node in kernel.body:
        ranges.add(node)
        if node.region and node.region.writable:
            yield node.region.addresses
        elif node.region and node not in served and node.args[0].constant is None:
            low, high = within(node.region, ranges[node.args[0]])
            yield range(low, high + 1)


def _joined(stretches: Iterable[range]) -> list[range]:
    joined: list[range] = []
    for each in sorted(stretches, key=lambda each: each.start):
        touches = joined and joined[-1].stop == each.start
        joined.append(range(joined.pop().start, each.stop) if touches else each)
    return joined


def _first_gap(spare: list[range], taken: list[range], length: int) -> int | None:
    for stretch in spare:
        start = stretch.start
        for other in sorted(taken, key=lambda each: each.start):
            if other.start < start + length:
                start = max(start, other.stop)
        if start + length <= stretch.stop:
            return start
    return None

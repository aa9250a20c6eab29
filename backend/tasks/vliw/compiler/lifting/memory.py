"""Tells memory accesses apart by the addresses that each may have."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backend.tasks.vliw.compiler.intervals import hull
from backend.tasks.vliw.compiler.ir import ANY_WORD, Range, Region


class AddressRange(NamedTuple):
    """Both ends are included."""

    low: int
    high: int
    is_exact: bool
    """Whether every one of these words is accessed, or only some."""

    def meets(self, other: "AddressRange") -> bool:
        return self.low <= other.high and other.low <= self.high


class Accesses:
    """The loads and stores so far, by the numbers of their steps, which only ever grow."""

    def __init__(self) -> None:
        self._last_store: dict[int, int] = {}
        self._stored: list[int] = []
        self._vague_stores: dict[AddressRange, list[int]] = defaultdict(list)
        self._loads_since: dict[int, list[int]] = defaultdict(list)
        self._vague_loads: dict[AddressRange, list[int]] = defaultdict(list)

    def load(self, step: int, reach: AddressRange) -> None:
        for readers in (
            [self._loads_since[address] for address in range(reach.low, reach.high + 1)]
            if reach.is_exact
            else [self._vague_loads[reach]]
        ):
            readers.append(step)

    def store(self, step: int, reach: AddressRange) -> None:
        if not reach.is_exact:
            self._vague_stores[reach].append(step)
            return
        for address in range(reach.low, reach.high + 1):
            if address not in self._last_store:
                insort(self._stored, address)
            self._last_store[address] = step
            self._loads_since.pop(address, None)

    def stores_in(self, reach: AddressRange) -> Iterator[tuple[int, int | None]]:
        """Those whose words may still be there, each with the address if that is known."""
        first, end = bisect_left(self._stored, reach.low), bisect_right(self._stored, reach.high)
        yield from ((self._last_store[address], address) for address in self._stored[first:end])
        for other, steps in self._vague_stores.items():
            yield from ((step, None) for step in steps) if other.meets(reach) else ()

    def is_overwritten(self, address: int) -> bool:
        return address in self._last_store

    def loads_in(self, reach: AddressRange) -> Iterator[int]:
        """Those that no exact store has had to wait for already."""
        addresses, since = range(reach.low, reach.high + 1), -1
        if reach.is_exact:
            since = min(self._last_store.get(address, -1) for address in addresses)
        for address in (
            addresses if reach.is_exact else filter(addresses.__contains__, self._loads_since)
        ):
            yield from self._loads_since.get(address, ())
        for other, steps in self._vague_loads.items():
            yield from steps[bisect_right(steps, since) :] if other.meets(reach) else ()


def declared(regions: Sequence[Region], low: int, high: int) -> Range:
    """What any of these words may be at the start."""
    found, covered = [], 0
    for region in regions:
        words = range(max(low, region.start), min(high + 1, region.addresses.stop))
        covered += len(words)
        if words and region.contents is not None:
            known = region.contents[words.start - region.start : words.stop - region.start]
            found.append(Range(min(known), max(known)))
        elif words:
            found.append(region.bounds)
    return hull(found) if covered > high - low else ANY_WORD

"""The ways in which a lookup can be served, and what each costs."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from backend.tasks.vliw.compiler.ir import Entry
from backend.tasks.vliw.compiler.lookups.sums import Lookup
from backend.tasks.vliw.compiler.plan import Plan
from verification.tasks.vliw.isa import VLEN

RECORD_WORDS = 3
_MOST_SELECTED_BITS, _MOST_COPIED_BITS = 5, 8


class Method(Enum):
    GATHER = auto()
    SELECT = auto()
    """A tree of selects among words that are loaded once for all."""
    MULTIPLY = auto()
    """The same tree, with `multiply_add` at its leaves."""
    COPY = auto()
    """A gather from a table that has the mask in it already."""
    PAIR = auto()
    """A `vload` of a record with this lookup's word and both that the next one may want."""
    PAIRED = auto()
    """That next one."""


class Work(NamedTuple):
    """Arithmetic is counted in vector operations."""

    arithmetic: float = 0
    load: float = 0
    flow: float = 0
    scratch: float = 0


class Way(NamedTuple):
    method: Method
    selected_bits: int = 0
    """How many of the address's new bits go in by selecting among constants."""
    table: tuple[Entry, ...] = ()

    @property
    def has_address(self) -> bool:
        return self.method in (Method.GATHER, Method.COPY, Method.PAIR)

    def each_group(self, lookup: Lookup) -> Work:
        """Without the operation that carries each bit into an address, which lookups share."""
        leaves = 2 ** (len(lookup.bits) - 1)
        if self.method is Method.SELECT:
            return Work(flow=2 * leaves - 1)
        if self.method is Method.MULTIPLY:
            return Work(arithmetic=leaves, flow=leaves - 1)
        is_pair = self.method is Method.PAIR
        masking = self.method is Method.GATHER and lookup.mask != 0
        arithmetic = 1 - self.selected_bits + masking + is_pair
        return Work(arithmetic, load=VLEN, flow=2**self.selected_bits - 1 + is_pair)

    def set_up(self, lookup: Lookup) -> Iterator[tuple[object, Work]]:
        """What is done once, under a key by which other ways can share it."""
        if self.has_address:
            constants = 2**self.selected_bits
            key = self.table or lookup.address.offset, self.selected_bits
            yield key, Work(constants, load=constants, scratch=constants * VLEN)
            vectors = len(self.table) / VLEN
            yield from [(self.table, Work(vectors, load=2 * vectors))] if self.table else []
        else:
            half = len(lookup.entries) / 2
            for owner in (None, self.method):  # Both trees hold the first leaf of each pair.
                yield (lookup.entries, owner), Work(half * (1 + 1 / VLEN), scratch=half * VLEN)


def ways_for(lookup: Lookup, following: Lookup | None, plan: Plan) -> Iterator[Way]:
    bits = len(lookup.bits)
    yield from (Way(Method.GATHER, count) for count in (0, 1))
    if bits <= _MOST_SELECTED_BITS:
        yield from (Way(Method.SELECT), Way(Method.MULTIPLY))
    if bits <= _MOST_COPIED_BITS and plan.prepare_tables and lookup.mask:
        yield from (Way(Method.COPY, count, lookup.entries) for count in (0, 1))
    is_parent = following is not None and following.bits[:-1] == lookup.bits
    if following and is_parent and bits < _MOST_COPIED_BITS and plan.pair_lookups:
        children = following.entries
        records = zip(lookup.entries, children[::2], children[1::2], strict=True)
        table = tuple(entry for record in records for entry in record)
        yield from (Way(Method.PAIR, count, table) for count in range(min(bits, 2) + 1))

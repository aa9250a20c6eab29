"""One instruction while it is being translated."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from verification.cuda.ptx.syntax import (
    NARROW_FLOATS,
    Group,
    Instruction,
    Operand,
    Place,
    UnsupportedError,
)
from verification.emulator.costs import BlockCost
from verification.emulator.frame import Frame

_TYPES = {
    *("pred", "f32", "f64", "b128", "s16x2", "u16x2"),
    *(kind + str(bits) for kind in "bsu" for bits in (8, 16, 32, 64)),
    *(name + lanes for name in NARROW_FLOATS for lanes in ("", "x2")),
}
# `mmio` comes first, as it is written together with `relaxed`.
_ORDERINGS = ("mmio", "weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc")
_SCOPES = ("cta", "cluster", "gpu", "sys")


@dataclass(frozen=True)
class Site:
    """An instruction, or another place where a thread can stop, as observers are told of it."""

    place: Place | None
    ordering: str = "weak"
    scope: str = "no_scope"
    opcode: str = ""
    is_used: bool = False
    decides: bool = False
    is_in_library: bool = False
    form: str = "by_lane"
    next_word: int = 0
    cost: BlockCost | None = None


@dataclass(frozen=True)
class Code:
    text: str
    accesses_memory: bool = False
    """Other threads may run first."""


class Operation:
    """A handler takes the modifiers that it knows. One that is left over is never guessed at."""

    def __init__(self, instruction: Instruction, frame: Frame, new_site: Callable[[], int]) -> None:
        if instruction.operands is None:
            raise UnsupportedError("its operands")
        self.name, *words = instruction.opcode.split(".")
        self.types = [word for word in words if word in _TYPES]
        self.modifiers = [word for word in words if word not in _TYPES]
        self.instruction, self.operands = instruction, instruction.operands
        self.frame = frame
        self.semantics: tuple[str, str] | None = None
        self.stops = False
        self._new_site = new_site

    @functools.cached_property
    def site(self) -> int:
        """Most instructions never ask, which keeps the table of sites short."""
        return self._new_site()

    def at_site(self, code: str) -> str:
        return f"t->site = {self.site}; {code}"

    def wait(self, call: str) -> str:
        """Make a call after which the thread returns to the scheduler."""
        self.stops = True
        return f"WAIT({self.site}, {call})"

    @property
    def type(self) -> str:
        if not self.types:
            raise UnsupportedError("its type")
        return self.types[0]

    def take(self, *words: str) -> str:
        """The first of its modifiers that is among `words`, if any."""
        found = next((each for each in self.modifiers if each in words), "")
        if found:
            self.modifiers.remove(found)
        return found

    def ignore(self, *prefixes: str) -> None:
        """Drop the modifiers that are one of these, or begin with one and `::`."""
        self.modifiers = [each for each in self.modifiers if each.split("::")[0] not in prefixes]

    def take_semantics(self, ordering: str = "weak", scope: str = "no_scope") -> None:
        """Note its ordering and scope for the observers. The arguments are PTX's defaults."""
        ordering = next((each for each in _ORDERINGS if each in self.modifiers), ordering)
        scope = self.take(*_SCOPES) or ("sys" if ordering == "volatile" else scope)
        self.modifiers = [each for each in self.modifiers if each not in _ORDERINGS]
        self.semantics = ordering, scope

    def read(self, position: int, type_name: str | None = None) -> str:
        return self.frame.read(self.operands[position], type_name or self.type)

    def sources(self, type_name: str | None = None) -> list[str]:
        return [self.read(position, type_name) for position in range(1, len(self.operands))]

    def result(self, value: str, type_name: str | None = None, flag: str = "") -> str:
        """`flag` goes to the predicate of a result that is written `d|p`."""
        first, *second = items_of(self.operands[0])
        written = self.frame.write(first, type_name or self.type, value)
        return written + "".join(self.frame.write(each, "pred", flag) for each in second)


Handler = Callable[[Operation], str | Code]


def items_of(operand: Operand) -> tuple[Operand, ...]:
    return operand.items if isinstance(operand, Group) else (operand,)

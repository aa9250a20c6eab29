"""A PTX module as data. Names are resolved, so a register or a label is known by its identity."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from verification.core.errors import NotEvaluatedError

NARROW_FLOATS = {"f16": 16, "bf16": 16, "tf32": 32, "e4m3": 8, "e5m2": 8}


class UnsupportedError(NotEvaluatedError):
    """Valid PTX that we cannot run. The message names it."""


class Place(NamedTuple):
    file: str
    line: int


@dataclass(frozen=True, eq=False)
class Register:
    name: str
    type: str


@dataclass(frozen=True, eq=False)
class Label:
    name: str


@dataclass(frozen=True)
class Symbol:
    """A special register, a function, or a variable that is declared further on."""

    name: str


@dataclass(frozen=True)
class Number:
    value: int | float
    float_bits: int = 0
    """The float's width, 32 or 64, if `value` is the bit pattern of one."""


@dataclass(frozen=True)
class Address:
    base: "Operand"
    """For a tensor, a group of its map and its coordinates."""
    offset: int = 0


@dataclass(frozen=True)
class Negated:
    predicate: "Operand"


@dataclass(frozen=True)
class Group:
    """A vector `{a, b}`, a list `(a, b)`, or two results `a|b`."""

    items: tuple["Operand", ...]


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    space: str
    type: str
    count: int
    alignment: int
    managed: bool = False
    initial: tuple["Operand", ...] = ()

    @property
    def size(self) -> int:
        return self.count * bits_of(self.type) // 8


Operand: TypeAlias = Register | Label | Symbol | Number | Address | Negated | Group | Variable


@dataclass(eq=False)
class Instruction:
    opcode: str
    operands: tuple[Operand, ...] | None
    """Its operands, or None if we cannot read them."""
    guard: Operand | None
    place: Place | None
    """Its line in the candidate's files. A library's inlined code has the line that called it."""
    is_in_library: bool = False

    @property
    def name(self) -> str:
        return self.opcode.partition(".")[0]


@dataclass
class Function:
    name: str
    is_kernel: bool
    parameters: list[Variable]
    results: list[Variable]
    directives: dict[str, list[int]] = field(default_factory=dict)
    """The values of directives such as `maxntid`."""
    variables: list[Variable] = field(default_factory=list)
    body: list[Instruction | Label] = field(default_factory=list)

    @property
    def instructions(self) -> list[Instruction]:
        return [each for each in self.body if isinstance(each, Instruction)]


@dataclass
class Module:
    architecture: int
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)


@functools.cache
def bits_of(type_name: str) -> int:
    if type_name == "pred":
        return 8
    scalar, _, lanes = type_name.partition("x")
    width = str(NARROW_FLOATS.get(scalar) or scalar.lstrip("bsuf"))
    if not width.isdecimal():
        raise UnsupportedError(f"the type .{type_name}")
    return int(width) * int(lanes or 1)


def leaves(operand: Operand | None) -> list[Operand]:
    match operand:
        case None:
            return []
        case Group(items):
            return [leaf for item in items for leaf in leaves(item)]
        case Address(inner) | Negated(inner):
            return leaves(inner)
    return [operand]

"""Splits PTX into words, and reads operands and declarations from them."""

import re
from collections.abc import Callable, Iterator

from verification.cuda.ptx.syntax import (
    Address,
    Group,
    Negated,
    Number,
    Operand,
    UnsupportedError,
    Variable,
    bits_of,
)

_TOKEN = re.compile(
    r"""\s+ | //.* | /\*(?s:.*?)\*/ | \.(?:version|target|address_size|file)\b.*
    | (?P<kept> \.loc\s.* | "[^"]*" | \d+\.\d*(?:[eE][-+]?\d+)? | \.\w+
        | [%$\w](?:[$\w.]|::)* | . )""",
    re.VERBOSE,
)
_TYPE = re.compile(r"\.(?:pred|b?[bsuf]\d+(?:x2)?)")
_CLOSING = {"{": "}", "(": ")"}

SPACES = (".reg", ".param", ".local", ".shared", ".global", ".const")
Resolve = Callable[[str], Operand]


class Tokens:
    def __init__(self, words: list[str]) -> None:
        self._words = words
        self._next = 0

    @classmethod
    def of(cls, text: str) -> "Tokens":
        return cls(list(filter(None, _TOKEN.findall(text))))

    def peek(self, ahead: int = 0) -> str:
        position = self._next + ahead
        return self._words[position] if position < len(self._words) else ""

    def take(self) -> str:
        if not (word := self.peek()):
            raise UnsupportedError("PTX that ends in the middle of a statement")
        self._next += 1
        return word

    def skip(self, word: str) -> bool:
        found = self.peek() == word
        self._next += found
        return found

    def until(self, end: str) -> "Tokens":
        """The words before `end`, which is taken too."""
        return Tokens(list(iter(self.take, end)))

    def operands(self, resolve: Resolve) -> tuple[Operand, ...]:
        found = []
        while self.peek():
            found.append(self._operand(resolve))
            if self.peek() and not self.skip(","):
                raise UnsupportedError(f"the operand near {self.peek()!r}")
        return tuple(found)

    def declared(self, space: str, resolve: Resolve) -> Iterator[tuple[Variable, int | None]]:
        """Each variable of one declaration, and for `%r<6>` how many registers that stands for."""
        type_name, alignment, lanes, managed = "b8", 0, 1, False
        while self.peek().startswith((".", "(", ")")):
            word = self.take()
            managed |= word == ".managed"
            if word == ".ptr":  # What follows describes its target.
                while self.peek().startswith(".") or self.peek().isdecimal():
                    self.take()
            elif word == ".align":
                alignment = int(self.take())
            elif word in (".v2", ".v4"):
                lanes = int(word[2])
            elif _TYPE.fullmatch(word):
                type_name = word[1:]
        while True:
            name, count = self.take(), lanes
            numbered = int(self.until(">").take()) if self.skip("<") else None
            while self.skip("["):
                count *= int(self.until("]").peek() or 0)
            initial = _flattened(self._operand(resolve)) if self.skip("=") else ()
            aligned = alignment or lanes * bits_of(type_name) // 8
            count = count or len(initial)
            yield Variable(name, space[1:], type_name, count, aligned, managed, initial), numbered
            if self.peek(1).startswith(".") or not self.skip(","):
                return

    def _operand(self, resolve: Resolve) -> Operand:
        word = self.take()
        if word in _CLOSING:
            items = []
            while not self.skip(_CLOSING[word]):
                items.append(self._operand(resolve))
                self.skip(",")
            return Group(tuple(items))
        if word == "[":
            inner, *coordinates = self.until("]").operands(resolve)
            inner = Group((inner, *coordinates)) if coordinates else inner
            return inner if isinstance(inner, Address) else Address(inner)
        if word == "!":
            return Negated(self._operand(resolve))
        if word == "-":
            return _negative(_number(self.take()))
        if self.skip("("):
            if word != "generic":
                raise UnsupportedError("a pointer in a packed structure's initializer")
            return self._with_offset(resolve(self.until(")").take()))
        operand = self._with_offset(_number(word) if word[0].isdigit() else resolve(word))
        return Group((operand, self._operand(resolve))) if self.skip("|") else operand

    def _with_offset(self, base: Operand) -> Operand:
        offset = None
        while self.peek() in ("+", "-"):
            self.skip("+")
            sign = -1 if self.skip("-") else 1
            offset = (offset or 0) + sign * int(_number(self.take()).value)
        return base if offset is None else Address(base, offset)


def _number(word: str) -> Number:
    prefix = word[:2].lower()
    if prefix in ("0f", "0d"):
        return Number(int(word[2:], 16), 32 if prefix == "0f" else 64)
    if "." in word:
        return Number(float(word))
    digits = word.removesuffix("U")
    return Number(int(digits, 8 if prefix.isdecimal() and prefix[0] == "0" else 0))


def _negative(number: Number) -> Number:
    if number.float_bits:
        return Number(int(number.value) ^ 1 << number.float_bits - 1, number.float_bits)
    return Number(-number.value)


def _flattened(operand: Operand) -> tuple[Operand, ...]:
    if isinstance(operand, Group):
        return tuple(each for item in operand.items for each in _flattened(item))
    return (operand,)

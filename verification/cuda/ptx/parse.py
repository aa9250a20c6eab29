"""Parses a module that ptxas has accepted. So it checks little, and passes over debugging data."""

import codecs
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from verification.cuda.ptx.syntax import (
    Function,
    Group,
    Instruction,
    Label,
    Module,
    Negated,
    Operand,
    Place,
    Register,
    Symbol,
    UnsupportedError,
    Variable,
)
from verification.cuda.ptx.tokens import SPACES, Tokens
from verification.sandbox.scratch import name_in_scratch

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"([^"]*)"', re.MULTILINE)
_TARGET = re.compile(r"^\.target sm_(\d+)", re.MULTILINE)
_POSITION = re.compile(r"(?:\.loc|inlined_at)\s+(\d+)\s+(\d+)\s+(\d+)")
_NUMBERED = re.compile(r"(.*?)(\d+)")


def parse_ptx(text: str, own_files: Collection[str], module: Module | None = None) -> Module:
    """Only lines of `own_files` become places. With a `module`, it adds to that."""
    module, tokens = module or Module(0), Tokens.of(text)
    if target := _TARGET.search(text):
        module.architecture = int(target[1])
    files, word = own_files_in(text, own_files), ""
    while tokens.peek():
        is_external, word = word == ".extern", tokens.take()
        if word in (".entry", ".func"):
            _FunctionParser(tokens, module, files).parse(is_kernel=word == ".entry")
        elif word in SPACES:
            for variable, _ in tokens.until(";").declared(word, Symbol):
                if variable.space == "shared" or not is_external:
                    module.variables.setdefault(variable.name, variable)
        elif word == ".section":
            tokens.until("}")
    return module


def own_files_in(text: str, own_files: Collection[str]) -> dict[str, str]:
    """Their names, by the numbers that the PTX gives them."""
    paths = ((n, codecs.escape_decode(path.encode())[0]) for n, path in _FILE.findall(text))
    names = {number: name_in_scratch(path.decode(errors="replace")) for number, path in paths}
    return {number: name for number, name in names.items() if name in own_files}


@dataclass
class _Scope:
    outer: "_Scope | None"
    names: dict[str, Operand] = field(default_factory=dict)
    numbered: dict[str, tuple[str, int]] = field(default_factory=dict)
    """The type and count of each declaration like `.reg .b32 %r<6>`, by its prefix."""

    def resolve(self, module: Module, name: str) -> Operand:
        if name not in self.names and (parts := _NUMBERED.fullmatch(name)):
            type_name, count = self.numbered.get(parts[1], ("", 0))
            if int(parts[2]) < count:
                self.names[name] = Register(name, type_name)
        if name in self.names:
            return self.names[name]
        if self.outer:
            return self.outer.resolve(module, name)
        return module.variables.get(name) or Symbol(name)


class _FunctionParser:
    def __init__(self, tokens: Tokens, module: Module, own_files: Mapping[str, str]) -> None:
        self._tokens, self._module, self._own_files = tokens, module, own_files
        self._scope = _Scope(None)
        self._place: Place | None = None
        self._is_in_library = False
        self._places: dict[tuple[str, ...], Place | None] = {}
        # Operands are read at the end, since a branch may come before its label.
        self._unread: list[tuple[Instruction, Tokens, _Scope]] = []
        self._jump_tables: list[tuple[str, Tokens, _Scope]] = []

    def parse(self, *, is_kernel: bool) -> None:
        tokens = self._tokens
        results = self._signature()
        function = Function(tokens.take(), is_kernel, self._signature(), results)
        while (word := tokens.take()) not in ("{", ";"):
            if word.startswith("."):
                values = function.directives[word[1:]] = []
                while tokens.peek().isdecimal():
                    values.append(int(tokens.take()))
                    tokens.skip(",")
                if word == ".pragma":
                    tokens.until(";")
        if word == "{":
            self._block(function)
            self._read_operands()
            self._module.functions[function.name] = function

    def _signature(self) -> list[Variable]:
        found: list[Variable] = []
        if self._tokens.skip("("):
            listed = self._tokens.until(")")
            while listed.peek():
                found += (variable for variable, _ in listed.declared(listed.take(), Symbol))
                listed.skip(",")
        self._scope.names |= {variable.name: variable for variable in found}
        return found

    def _block(self, function: Function) -> None:
        tokens, outer = self._tokens, self._scope
        self._scope = _Scope(outer)
        while (word := tokens.take()) != "}":
            if word == "{":
                self._block(function)
            elif word.startswith(".loc") and word not in SPACES:
                self._note_position(_POSITION.findall(word))
            elif word in SPACES:
                self._declare(function, word)
            elif tokens.skip(":"):
                self._label(function, word)
            elif word.startswith("."):
                tokens.until(";")
            elif word != ";":
                function.body.append(self._instruction(word))
        self._scope = outer

    def _note_position(self, positions: list[tuple[str, ...]]) -> None:
        (file, line, _), callers = positions[0], positions[1:]
        if line == "0":
            return
        self._is_in_library = file not in self._own_files
        if file in self._own_files:
            self._place = Place(self._own_files[file], int(line))
        else:
            self._place = self._places.get(callers[0]) if callers else None
        self._places[positions[0]] = self._place

    def _declare(self, function: Function, space: str) -> None:
        for variable, numbered in self._tokens.until(";").declared(space, Symbol):
            if numbered is not None:
                self._scope.numbered[variable.name] = (variable.type, numbered)
            elif space == ".reg":
                self._scope.names[variable.name] = Register(variable.name, variable.type)
            else:
                self._scope.names[variable.name] = variable
                function.variables.append(variable)

    def _label(self, function: Function, name: str) -> None:
        if self._tokens.skip(".branchtargets"):
            self._jump_tables.append((name, self._tokens.until(";"), self._scope))
        elif self._tokens.peek() in (".callprototype", ".calltargets"):
            self._tokens.until(";")
        else:
            label = self._scope.names[name] = Label(name)
            function.body.append(label)

    def _instruction(self, word: str) -> Instruction:
        tokens, guard = self._tokens, None
        if word == "@":
            negated = tokens.skip("!")
            predicate = self._scope.resolve(self._module, tokens.take())
            guard, word = Negated(predicate) if negated else predicate, tokens.take()
        instruction = Instruction(word, None, guard, self._place, self._is_in_library)
        self._unread.append((instruction, tokens.until(";"), self._scope))
        return instruction

    def _read_operands(self) -> None:
        for name, words, scope in self._jump_tables:
            scope.names[name] = Group(words.operands(partial(scope.resolve, self._module)))
        for instruction, words, scope in self._unread:
            with suppress(UnsupportedError, ValueError):  # It is refused if it is ever reached.
                instruction.operands = words.operands(partial(scope.resolve, self._module))

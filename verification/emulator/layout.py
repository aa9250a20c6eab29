"""Where a module's variables and functions lie on the emulated device."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import networkx as nx

from verification.cuda.ptx.syntax import (
    Function,
    Module,
    Operand,
    Symbol,
    UnsupportedError,
    Variable,
    leaves,
)

_MOST_SHARED_SLOTS = 255


def packed(variables: Iterable[Variable]) -> tuple[dict[Variable, int], int]:
    """Each variable's offset, and the size of them all."""
    offsets, end = {}, 0
    for variable in variables:
        offsets[variable] = -(-end // variable.alignment) * variable.alignment
        end = offsets[variable] + variable.size
    return offsets, end


class Layout:
    def __init__(self, module: Module, *, checks: bool) -> None:
        self.module, self.checks = module, checks
        functions = module.functions.values()
        variables = [*module.variables.values(), *(x for each in functions for x in each.variables)]
        self.globals = _numbered(each for each in variables if each.space in ("global", "const"))
        self.functions = {name: number for number, name in enumerate(module.functions)}
        self.has_flat_shared = any(x.name == "wgmma" for f in functions for x in f.instructions)

        # All arrays without a size are the dynamic shared memory, which is slot 0. Kernels never
        # run together, so the arrays that are their own all get the same slots.
        own = [_sized(each.variables) for each in functions if each.is_kernel]
        self.shared_slots = {each: 0 for each in variables if each.space == "shared"}
        private = {each for arrays in own for each in arrays}
        common = [each for each in _sized(variables) if each not in private]
        for arrays in ([], *own):
            self.shared_slots |= _numbered([*common, *arrays], start=1)
        if max(self.shared_slots.values(), default=0) >= _MOST_SHARED_SLOTS:
            raise UnsupportedError(f"more than {_MOST_SHARED_SLOTS - 1} shared variables")

    def address_of(self, operand: Operand) -> str:
        """The address of a function, or of a variable that is in no frame, in its space, as C."""
        if isinstance(operand, Symbol):
            if operand.name in self.functions:
                return f"(FUNCTION_WINDOW + {self.functions[operand.name]})"
            operand = self.module.variables.get(operand.name, operand)
        if isinstance(operand, Variable) and operand in self.globals:
            return f"variables[{self.globals[operand]}].address"
        if isinstance(operand, Variable) and operand in self.shared_slots:
            return f"{'FLAT_' * self.has_flat_shared}SHARED_ADDRESS({self.shared_slots[operand]})"
        raise UnsupportedError(getattr(operand, "name", "this operand"))

    def shared_variables_of(self, kernel: Function) -> list[Variable]:
        """The shared arrays with a size that the kernel, or anything that it may call, names."""
        reached = {kernel.name, *nx.descendants(self._calls, kernel.name)}
        named = {each for name in reached for each in _operands(self.module.functions[name])}
        return [each for each, slot in self.shared_slots.items() if slot and each in named]

    @cached_property
    def _calls(self) -> "nx.DiGraph[str]":
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(self.functions)
        for name, function in self.module.functions.items():
            for operand in _operands(function):
                # A table of function pointers leads to each function in it.
                held = operand.initial if isinstance(operand, Variable) else (operand,)
                names = (each.name for each in held if isinstance(each, Symbol))
                graph.add_edges_from((name, each) for each in names if each in self.functions)
        return graph


def _sized(variables: Iterable[Variable]) -> list[Variable]:
    return [each for each in variables if each.space == "shared" and each.size]


def _numbered(variables: Iterable[Variable], start: int = 0) -> dict[Variable, int]:
    return {variable: number for number, variable in enumerate(variables, start)}


def _operands(function: Function) -> Iterator[Operand]:
    for instruction in function.instructions:
        for operand in instruction.operands or ():
            yield from leaves(operand)

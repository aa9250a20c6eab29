"""Which registers an instruction reads and writes, and where their values are still needed."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from verification.cuda.ptx.flow import Block, Flow
from verification.cuda.ptx.syntax import Address, Instruction, Operand, Register, leaves

_WITHOUT_RESULT = ("bra", "brx", "call", "nanosleep", "bar", "barrier")


def registers_in(*operands: Operand | None) -> list[Register]:
    return [each for operand in operands for each in leaves(operand) if isinstance(each, Register)]


class RegisterUse:
    def __init__(self, flow: Flow) -> None:
        self._blocks = [each for each in flow.order if isinstance(each, Block)]
        self.written: dict[Instruction, list[Register]] = {}
        self.read: dict[Instruction, list[Register]] = {}
        for block in self._blocks:
            for each in block.instructions:
                first, *others = each.operands or (None,)
                has_result = each.name not in _WITHOUT_RESULT or ".red" in each.opcode
                has_result &= not isinstance(first, Address)
                self.written[each] = registers_in(first) if has_result else []
                is_read_too = not has_result or each.name == "wgmma"
                self.read[each] = registers_in(first if is_read_too else None, *others, each.guard)

    @cached_property
    def used(self) -> set[Register]:
        return {register for registers in self.read.values() for register in registers}

    @cached_property
    def deciding(self) -> set[Register]:
        """Those on which some branch depends."""
        sources = defaultdict[Register, list[Register]](list)
        for instruction, registers in self.written.items():
            for each in registers:
                sources[each] += self.read[instruction]
        return reached_from(registers_in(*(each.guard for each in self.read)), sources)

    def live_at(self, points: Collection[Block | Instruction]) -> set[Register]:
        """Those whose values are needed after the start of any of these."""
        found = set[Register]()
        for block in self._blocks:
            if any(each in points for each in block.instructions):
                live = self._live_after(block, self._live_before)
                for instruction in reversed(block.instructions):
                    self._step_back(live, instruction)
                    found.update(live if instruction in points else ())
            found.update(self._live_before[block] if block in points else ())
        return found

    @cached_property
    def _live_before(self) -> dict[Block, set[Register]]:
        needs, sets = {}, {}
        for block in self._blocks:
            needs[block] = set[Register]()
            for instruction in reversed(block.instructions):
                self._step_back(needs[block], instruction)
            unguarded = (each for each in block.instructions if not each.guard)
            sets[block] = {register for each in unguarded for register in self.written[each]}
        changed = True
        while changed:
            changed = False
            for block in reversed(self._blocks):
                more = self._live_after(block, needs) - sets[block] - needs[block]
                needs[block] |= more
                changed |= bool(more)
        return needs

    @staticmethod
    def _live_after(block: Block, before: Mapping[Block, set[Register]]) -> set[Register]:
        return set[Register]().union(*(before[each] for each in block.successors))

    def _step_back(self, live: set[Register], instruction: Instruction) -> None:
        live.difference_update(() if instruction.guard else self.written[instruction])
        live.update(self.read[instruction])


def reached_from(
    first: Iterable[Register], leads_to: Mapping[Register, list[Register]]
) -> set[Register]:
    found, unvisited = set[Register](), list(first)
    while unvisited:
        if (register := unvisited.pop()) not in found:
            found.add(register)
            unvisited += leads_to.get(register, ())
    return found

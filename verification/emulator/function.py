"""Translates one PTX function into a resumable C function."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from verification.cuda.ptx.flow import Block, Loop, flow_of, steering_registers
from verification.cuda.ptx.registers import RegisterUse
from verification.cuda.ptx.syntax import (
    Function,
    Group,
    Instruction,
    Label,
    Operand,
    Register,
    Symbol,
    UnsupportedError,
)
from verification.emulator import (
    accesses,
    copies,
    definedness,
    floats,
    integers,
    matrices,
    moves,
    synchronization,
)
from verification.emulator.costs import adjacent_shared_loads, block_costs
from verification.emulator.elements import is_float
from verification.emulator.frame import Frame
from verification.emulator.layout import Layout
from verification.emulator.operation import Code, Handler, Operation, Site, items_of

_HANDLERS = {
    name: handler
    for module in (integers, moves, accesses, synchronization, copies, matrices)
    for name, handler in module.HANDLERS.items()
}
_FORMS = {"by_rows": ("ldmatrix", "stmatrix", "cp.async.c"), "in_bulk": ("cp.async.bulk", "wgmma")}
_TRAP = "device_trap(t); return false;"
# What CUDA itself provides: our function, its result's type, and how many addresses it takes.
_BUILT_IN = {
    "vprintf": ("device_vprintf", "s32", 2),
    "malloc": ("device_malloc", "u64", 1),
    "free": ("device_free", "", 1),
    "__assertfail": ("device_assertion", "", 1),
}


@functools.lru_cache
def c_string(text: str) -> str:
    plain = (chr(b) if chr(b).isalnum() and b < 128 else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(plain)}"'


class FunctionTranslator:
    """The translator adds the function's sites to those of the module, in `sites`."""

    def __init__(self, function: Function, layout: Layout, sites: list[Site]) -> None:
        self._flow = flow_of(function)
        self._use = RegisterUse(self._flow)
        self.frame = Frame(function, layout, self._use)
        self.entry = len(sites)
        self._function, self._sites = function, sites
        self._first = next(each for each in self._flow.order if isinstance(each, Block))
        self._stops: set[Block | Instruction] = {self._first}
        self._steering = set[Register]()
        if layout.checks:
            self.frame.shadows = definedness.shadows_for(function, self._use, self._first)
            self.frame.exact_shadows = definedness.read_bit_by_bit(self._use)
        self._loops = [each for each in self._flow.order if isinstance(each, Loop)]
        self._block = Block(0)
        self._costs = block_costs([x for x in self._flow.order if isinstance(x, Block)], self._use)
        self._site_of: dict[Instruction, int] = {}
        self._control: dict[str, Handler] = {
            "bra": self._branch,
            "brx": self._branch,
            "call": self._call,
            **dict.fromkeys(("ret", "exit", "trap"), self._end),
        }

    def translate(self, name: str) -> str:
        body = "\n".join(
            line
            for part in self._flow.order
            for line in (self._back_edge(part) if isinstance(part, Loop) else self._run(part))
        )
        lasting = self._use.live_at(self._stops) | self._steering
        frame, body = self.frame.finish(
            f"switch (t->site) {{\n{body}\n}}", lasting, len(self._loops)
        )
        return (
            f"typedef {frame} {name}_frame;\n"
            f"static bool {name}(Thread* t, int fuel) {{\n"
            f"{name}_frame* r = ({name}_frame*)t->frame;\n{body}\n__builtin_unreachable();\n}}\n"
        )

    def _new_site(self, instructions: list[Instruction]) -> int:
        self._sites.append(Site(next((each.place for each in instructions if each.place), None)))
        return len(self._sites) - 1

    def _run(self, block: Block) -> Iterator[str]:
        self._block, frame = block, self.frame
        yield f"block{block.number}:;"
        site = self._new_site(block.instructions)
        self._sites[site] = replace(self._sites[site], cost=self._costs[block])
        if not frame.checks:
            self._stops.add(block)
            yield f"RECONVERGE({site})"
        elif block is self._first:
            yield f"case {site}:;"
            unassigned = sorted(self._use.live_at([block]), key=lambda each: each.name)
            yield from (frame.write_undefined(each, "-1") for each in unassigned)
        yield f"TRACE({site})" if block.instructions else ""
        # Where threads stop at every access, the compiler adds up the counts between two stops.
        yield f"instructions += {len(block.instructions)};" if frame.checks else ""
        yield from map(self._translated, block.instructions)
        for pair in adjacent_shared_loads(block):
            first, second = map(self._site_of.get, pair)
            if first and second:
                self._sites[first] = replace(self._sites[first], next_word=second)
        if block.following:
            yield self._jump(block.following)

    def _back_edge(self, loop: Loop) -> Iterator[str]:
        """Every way back leads through here, after the whole body, so that lanes stay together."""
        number, state = self._loops.index(loop), "0"
        self._stops.add(loop.header)
        for register in steering_registers(loop):
            self._steering.add(register)
            state = f"mix({state}, {self.frame.field(register)})"
        inside = [each for block in loop.blocks for each in block.instructions]
        first, second = (self._new_site(inside) for _ in range(2))
        yield f"back_edge{number}: {'' if self.frame.checks else f'RECONVERGE({first})'}"
        yield f"TRACE({first})"
        yield f"BACK_EDGE({second}, &r->loops[{number}], {state}) goto block{loop.header.number};"

    def _jump(self, target: Block) -> str:
        text, label = "", f"block{target.number}"
        for loop in self._block.loops:
            if loop not in target.loops:
                text += f"leave_loop(t, &r->loops[{self._loops.index(loop)}]); "
            elif loop.header is target:
                label = f"back_edge{self._loops.index(loop)}"
        return f"{text}goto {label};"

    def _translated(self, instruction: Instruction) -> str:
        frame, before = self.frame, ""
        try:
            op, code = self._handled(instruction)
            text = code.text
            if frame.checks:
                before = definedness.check_guard(op)
                text = definedness.with_shadows(op, text, lambda twin: self._handled(twin)[1].text)
            elif code.accesses_memory:
                before, op.stops = f"ACCESS({op.site}) ", True
            self._describe(op)
        except UnsupportedError as error:
            what = f"the instruction {instruction.opcode}" + (f" ({error})" if f"{error}" else "")
            site = self._new_site([instruction])
            text = f"t->site = {site}; unsupported_instruction(t, {c_string(what)});"
        guard = instruction.guard and f"if ({frame.read(instruction.guard, 'pred')}) "
        return f"{before}{'' if frame.checks else 'instructions++; '}{guard or ''}{{ {text} }}"

    def _handled(self, instruction: Instruction) -> tuple[Operation, Code]:
        op = Operation(instruction, self.frame, lambda: self._new_site([instruction]))
        try:
            of_floats = op.types and is_float(op.type) and floats.HANDLERS.get(op.name)
            code = (of_floats or self._control.get(op.name) or _HANDLERS[op.name])(op)
        except (LookupError, ValueError):  # An unknown name, or other operands than we know.
            raise UnsupportedError from None
        if op.modifiers:
            raise UnsupportedError
        return op, code if isinstance(code, Code) else Code(code)

    def _describe(self, op: Operation) -> None:
        instruction, use = op.instruction, self._use
        if op.stops:
            self._stops.add(instruction)
        if op.semantics:
            results, is_volatile = use.written[instruction], op.semantics[0] == "volatile"
            is_used = not use.used.isdisjoint(results)
            decides = is_volatile and not use.deciding.isdisjoint(results)
            site = Site(instruction.place, *op.semantics, instruction.opcode, is_used, decides)
            self._sites[op.site] = replace(site, is_in_library=instruction.is_in_library)
            self._site_of[instruction] = op.site
        elif form := next((x for x in _FORMS if instruction.opcode.startswith(_FORMS[x])), ""):
            self._sites[op.site] = replace(self._sites[op.site], form=form)

    def _branch(self, op: Operation) -> str:
        op.ignore("uni", "idx")
        jumps = [self._jump_to(label) for label in items_of(op.operands[-1])]
        if op.name == "bra":
            return jumps[0]
        chosen = "".join(f"case {index}: {jump} " for index, jump in enumerate(jumps))
        return f"switch ({op.read(0, 'u32')}) {{ {chosen}}} {op.at_site(_TRAP)}"

    def _jump_to(self, label: Operand) -> str:
        if not isinstance(label, Label):
            raise UnsupportedError("its target")
        return self._jump(self._flow.block_at[label])

    def _end(self, op: Operation) -> str:
        op.ignore("uni")
        if op.name == "trap":
            return op.at_site(_TRAP)
        if op.name == "exit" or self._function.is_kernel:
            return "end_thread(t); return false;"
        return "leave_function(t); return true;"

    def _call(self, op: Operation) -> str:
        op.ignore("uni")
        has_result = isinstance(op.operands[0], Group)
        callee, *rest = op.operands[has_result:]
        (result,) = self._pointers(op.operands[0]) if has_result else ("0",)
        arguments = self._pointers(rest[0]) if rest and isinstance(rest[0], Group) else []
        if isinstance(callee, Symbol) and callee.name in _BUILT_IN:
            function, result_type, count = _BUILT_IN[callee.name]
            values = ", ".join(f"*(u64*){each}" for each in arguments[:count])
            assigned = f"*({result_type}*){result} = " if result_type and has_result else ""
            after = "return false;" if callee.name == "__assertfail" else ""
            if assigned and self.frame.checks:
                after = f"*({result_type}*)({result} + {self.frame.written_offset}) = -1;"
            return op.at_site(f"{assigned}{function}(t, {values}); {after}")
        op.stops = True
        listed = f"(u8*[]){{{', '.join([*arguments, '0'])}}}, {len(arguments)}"
        return f"CALL({op.site}, {self.frame.bits(callee, 'u64')}, {listed}, {result})"

    def _pointers(self, parameters: Operand) -> list[str]:
        pointers = [self.frame.pointer_to(each) or "" for each in items_of(parameters)]
        if not all(pointers):
            raise UnsupportedError("arguments in registers")
        return pointers

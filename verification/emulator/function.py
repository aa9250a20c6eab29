"""Translates one PTX function into a resumable C function."""

import functools
from collections.abc import Iterator

from verification.cuda.ptx.flow import Block, Loop, flow_of, steering_registers
from verification.cuda.ptx.syntax import (
    Function,
    Group,
    Instruction,
    Label,
    Operand,
    Symbol,
    UnsupportedError,
)
from verification.emulator import accesses, floats, integers, moves, synchronization
from verification.emulator.frame import Frame
from verification.emulator.layout import Layout
from verification.emulator.operation import Code, Handler, Operation, Site, items_of

_HANDLERS = integers.HANDLERS | moves.HANDLERS | accesses.HANDLERS | synchronization.HANDLERS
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
        self.frame = Frame(function, layout)
        self.entry = len(sites)
        self._function, self._sites = function, sites
        self._flow = flow_of(function)
        self._loops = [each for each in self._flow.order if isinstance(each, Loop)]
        self._block = Block(0)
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
        return (
            f"typedef {self.frame.declaration(len(self._loops))} {name}_frame;\n"
            f"static bool {name}(Thread* t, int fuel) {{\n"
            f"{name}_frame* r = ({name}_frame*)t->frame;\n"
            f"switch (t->site) {{\n{body}\n}}\n__builtin_unreachable();\n}}\n"
        )

    def _new_site(self, instructions: list[Instruction]) -> int:
        self._sites.append(Site(next((each.place for each in instructions if each.place), None)))
        return len(self._sites) - 1

    def _run(self, block: Block) -> Iterator[str]:
        self._block = block
        yield f"block{block.number}: RECONVERGE({self._new_site(block.instructions)})"
        for instruction in block.instructions:
            site = self._new_site([instruction])
            code = self._translated(instruction, site)
            guard = instruction.guard and f"if ({self.frame.read(instruction.guard, 'pred')}) "
            # The compiler adds up the counts between two stops.
            stop = f"ACCESS({site}) " if code.accesses_memory else ""
            yield f"{stop}instructions++; {guard or ''}{{ {code.text} }}"
        if block.following:
            yield self._jump(block.following)

    def _back_edge(self, loop: Loop) -> Iterator[str]:
        """Every way back leads through here, after the whole body, so that lanes stay together."""
        number, state = self._loops.index(loop), "0"
        for register in steering_registers(loop):
            state = f"mix({state}, {self.frame.field(register)})"
        inside = [each for block in loop.blocks for each in block.instructions]
        first, second = (self._new_site(inside) for _ in range(2))
        yield f"back_edge{number}: RECONVERGE({first})"
        yield f"BACK_EDGE({second}, &r->loops[{number}], {state}) goto block{loop.header.number};"

    def _jump(self, target: Block) -> str:
        text, label = "", f"block{target.number}"
        for loop in self._block.loops:
            if loop not in target.loops:
                text += f"leave_loop(t, &r->loops[{self._loops.index(loop)}]); "
            elif loop.header is target:
                label = f"back_edge{self._loops.index(loop)}"
        return f"{text}goto {label};"

    def _translated(self, instruction: Instruction, site: int) -> Code:
        what = f"the instruction {instruction.opcode}"
        try:
            op = Operation(instruction, self.frame, site)
            of_floats = op.types[:1] in (["f32"], ["f64"]) and floats.HANDLERS.get(op.name)
            code = (of_floats or self._control.get(op.name) or _HANDLERS[op.name])(op)
            if op.semantics:
                self._sites[site] = Site(instruction.place, *op.semantics, instruction.opcode)
            if not op.modifiers:
                return code if isinstance(code, Code) else Code(code)
        except UnsupportedError as error:
            what += f" ({error})"
        except (LookupError, ValueError):
            pass  # An unknown name, or a form with other operands than we know.
        return Code(f"t->site = {site}; unsupported_instruction(t, {c_string(what)});")

    def _branch(self, op: Operation) -> str:
        op.ignore("uni", "idx")
        jumps = [self._jump_to(label) for label in items_of(op.operands[-1])]
        if op.name == "bra":
            return jumps[0]
        chosen = "".join(f"case {index}: {jump} " for index, jump in enumerate(jumps))
        return f"switch ({op.read(0, 'u32')}) {{ {chosen}}} t->site = {op.site}; device_trap(t);"

    def _jump_to(self, label: Operand) -> str:
        if not isinstance(label, Label):
            raise UnsupportedError("its target")
        return self._jump(self._flow.block_at[label])

    def _end(self, op: Operation) -> str:
        op.ignore("uni")
        if op.name == "trap":
            return f"t->site = {op.site}; device_trap(t);"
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
            return f"t->site = {op.site}; {assigned}{function}(t, {values});"
        listed = f"(u8*[]){{{', '.join([*arguments, '0'])}}}, {len(arguments)}"
        return f"CALL({op.site}, {self.frame.bits(callee, 'u64')}, {listed}, {result})"

    def _pointers(self, parameters: Operand) -> list[str]:
        pointers = [self.frame.pointer_to(each) or "" for each in items_of(parameters)]
        if not all(pointers):
            raise UnsupportedError("arguments in registers")
        return pointers

"""Follows unwritten values through registers, as MemorySanitizer does.

A register that may ever hold one has a shadow: a mask of its undefined bits. An instruction that
only moves bits moves the mask alike, and arithmetic marks its result as computed. Loads, stores and
warp operations carry the masks themselves.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from verification.cuda.ptx.flow import Block
from verification.cuda.ptx.registers import RegisterUse, reached_from, registers_in
from verification.cuda.ptx.syntax import (
    Address,
    Function,
    Group,
    Instruction,
    Number,
    Operand,
    Register,
    bits_of,
)
from verification.emulator import floats, integers, moves
from verification.emulator.elements import is_float
from verification.emulator.frame import Frame
from verification.emulator.operation import Operation

_ARITHMETIC = {*floats.HANDLERS, *integers.HANDLERS, *moves.HANDLERS, "cvta", "mapa", "isspacep"}
_SOURCES = ("ld", "ldu", "atom", "shfl", "ldmatrix", "movmatrix", "mma", "wmma", "wgmma")
_AMONG_LANES = ("vote", "match", "redux")
# These only move bits. The numbers are of the operands that say how.
_MOVES = {
    "mov": (),
    "cvt": (),
    "selp": (3,),
    "prmt": (3,),
    "shl": (2,),
    "shr": (2,),
    "shf": (3,),
    "bfe": (2, 3),
    "bfi": (3, 4),
}
_CARRIES_UPWARD = ("add", "sub", "neg", "mul", "mad")


def shadows_for(function: Function, use: RegisterUse, entry: Block) -> dict[Register, Register]:
    """Most addresses come from parameters and thread indices alone, and need none."""
    sources, leads_to = use.live_at([entry]), defaultdict[Register, list[Register]](list)
    for instruction, written in use.written.items():
        if instruction.name in _SOURCES and not _loads_argument(function, instruction):
            sources.update(written)
        elif instruction.name in _ARITHMETIC or instruction.name in _AMONG_LANES:
            for each in use.read[instruction]:
                leads_to[each] += written
    found = reached_from(sources, leads_to)
    return {each: Register(each.name, f"b{bits_of(each.type)}") for each in found}


def read_bit_by_bit(use: RegisterUse) -> set[Register]:
    """Of any other register's shadow, it only matters whether it is 0."""
    return {x for each, read in use.read.items() if not _is_float_arithmetic(each) for x in read}


def _is_float_arithmetic(instruction: Instruction) -> bool:
    return instruction.name in ("add", "sub", "mul", "fma") and instruction.opcode.endswith(".f32")


def _loads_argument(function: Function, instruction: Instruction) -> bool:
    address = instruction.operands[-1] if instruction.operands else None
    is_parameter = isinstance(address, Address) and address.base in function.parameters
    return (function.is_kernel and is_parameter) or ".const" in instruction.opcode


def check_guard(op: Operation) -> str:
    """Guarded arithmetic is only a selection."""
    guard = None if op.name in _ARITHMETIC else op.instruction.guard
    return "".join(_checks(op, guard, as_address=False))


def with_shadows(op: Operation, text: str, translate: Callable[[Instruction], str]) -> str:
    """The instruction's code, and what it does to the shadows."""
    frame, results = op.frame, op.frame.use.written[op.instruction]
    addresses = (each for each in op.operands if isinstance(each, Address))
    checks = "".join(check for each in addresses for check in _checks(op, each, as_address=True))
    if op.name in (*_SOURCES, *_AMONG_LANES) or frame.shadows.keys().isdisjoint(results):
        return checks + text
    if op.name not in _ARITHMETIC:
        return checks + text + "".join(frame.write_undefined(each, "0") for each in results)
    # First, as the result may replace an operand that the mask depends on.
    return _propagated(op, results, translate) + text


def _checks(op: Operation, operand: Operand | None, *, as_address: bool) -> Iterator[str]:
    for each in registers_in(operand):
        if each in op.frame.shadows:
            yield f"CHECK_DEFINED({op.frame.undefined(each)}, {op.site}, {int(as_address)}) "


def _propagated(
    op: Operation, results: list[Register], translate: Callable[[Instruction], str]
) -> str:
    frame, words = op.frame, op.instruction.opcode.split(".")
    masks = [frame.undefined(each) for each in op.operands[1:]]
    either = " | ".join(each for each in masks if each != "0") or "0"
    is_plain_integer = not any(map(is_float, op.types)) and not {"sat", "pack"} & {*words}
    if op.name in _MOVES and (op.name != "cvt" or is_plain_integer):
        return _moved(op, results, translate)
    if op.name in ("and", "or"):
        mask = _masked(op, *masks)
    elif op.name == "not":
        mask = f"({either}) & COMPUTED"
    elif op.type.endswith("x2") and op.name != "cvt":
        mask = f"HALVES_OF({either})"
    elif op.type.endswith("16x2") and len(masks) == 2:
        mask = f"HALVES_OF((bool)({masks[0]}) << 16 | (bool)({masks[1]}))"
    elif op.name in _CARRIES_UPWARD and is_plain_integer and "hi" not in words:
        mask = f"UPWARD_OF({either})"
    elif _is_float_arithmetic(op.instruction) and frame.exact_shadows.isdisjoint(results):
        mask = either  # It halves the time to compile an unrolled matrix product.
    else:
        mask = f"ALL_OF({either})"
    if len(results) == 1:
        return frame.write_undefined(results[0], mask)
    return f"{{ u64 mask = {mask}; {''.join(frame.write_undefined(x, 'mask') for x in results)} }}"


def _masked(op: Operation, a_mask: str, b_mask: str) -> str:
    """A defined 0 decides an `and` alone, and a defined 1 an `or`."""
    a, b = op.sources()
    if op.type == "pred":
        a, b = (f"{'!' * (op.name == 'or')}{each}" for each in (a, b))
        return f"ALL_OF({a_mask} && ({b_mask} || {b}) || {b_mask} && {a})"
    a, b = (f"{'~' * (op.name == 'or')}{each}" for each in (a, b))
    return f"({a_mask} & ({b_mask} | {b}) | {b_mask} & {a})"


def _moved(op: Operation, results: list[Register], translate: Callable[[Instruction], str]) -> str:
    frame, steering = op.frame, _MOVES[op.name]
    operands = [x if i in steering else _shadow_of(frame, x) for i, x in enumerate(op.operands)]
    bits = f"b{bits_of(op.type)}"
    opcode = f"{op.name}.{bits}" if op.name in ("mov", "selp") else op.instruction.opcode
    moved = translate(replace(op.instruction, opcode=opcode, operands=tuple(operands)))
    spoiled = [frame.undefined(op.operands[i]) for i in steering]
    if op.name in ("shl", "shr", "shf", "bfe", "bfi"):
        amount = op.operands[steering[0]]
        if not (isinstance(amount, Number) and amount.value % 8 == 0):
            # Part of a word may be a bit field beside unwritten ones. All of it is a number.
            mask = frame.undefined(op.operands[1])
            spoiled.append(f"is_computed({mask}) || !(u{bits_of(op.type)})~({mask})")
    condition = " || ".join(each for each in spoiled if each != "0")
    computed = "".join(frame.write_undefined(each, "COMPUTED") for each in results)
    return f"if ({condition}) {{ {computed} }} else {{ {moved} }}" if condition else moved


def _shadow_of(frame: Frame, operand: Operand) -> Operand:
    if isinstance(operand, Group):
        return Group(tuple(_shadow_of(frame, each) for each in operand.items))
    shadows = (frame.shadows.get(each) for each in registers_in(operand))
    return next(shadows, None) or Number(0)

"""Tensor-core instructions.

Each hands its operands to the runtime in one array, and takes its results from there.
"""

import re
from collections.abc import Sequence

from verification.cuda.ptx.syntax import Group, Number, Operand, UnsupportedError
from verification.emulator.accesses import SHARED_SPACES, generic_address
from verification.emulator.operation import Code, Handler, Operation, items_of

_FORMATS = ("f64", "f32", "tf32", "f16", "bf16", "e4m3", "e5m2", "s32", "s8", "u8", "s4", "u4")
_FIRST_SUM = 7  # Where wgmma's sums begin, after its descriptors and its five settings.


def _form(op: Operation, operation: str, formats: str = "", **fields: object) -> str:
    """`formats` names the matrices whose types the instruction lists, in its order."""
    op.ignore("sync", "aligned")
    for word in list(op.modifiers):
        if shape := re.fullmatch(r"m(\d+)n(\d+)(?:k(\d+))?", word):
            fields |= dict(zip("mnk", shape.groups("0"), strict=True))
            op.take(word)
    types = [op.take(*_FORMATS) if each == "?" else each for each in _listed_types(op)]
    if formats and not (len(types) == len(formats) and {*types} <= {*_FORMATS}):
        raise UnsupportedError("these types")
    fields |= {matrix: each.upper() for matrix, each in zip(formats, types, strict=False)}
    listed = "".join(f", .{name} = {value}" for name, value in fields.items())
    return f"MATRIX_FORM({operation}{listed})"


def _listed_types(op: Operation) -> list[str]:
    """Four-bit types are among the modifiers, as no register has them."""
    words = op.instruction.opcode.split(".")
    return [x if x in op.types else "?" for x in words if x in op.types or x in _FORMATS]


def _given(op: Operation, operands: Sequence[Operand | str], type_name: str = "b64") -> str:
    """Text is taken as C."""
    frame = op.frame
    frame.matrix_operands = max(frame.matrix_operands, len(operands))
    values = (
        f"{x}, 0" if isinstance(x, str) else f"{frame.bits(x, type_name)}, {frame.undefined(x)}"
        for x in operands
    )
    return "".join(f"r->matrix[{i}] = (Value){{{each}}}; " for i, each in enumerate(values))


def _taken(op: Operation, first: int = 0) -> str:
    frame, results = op.frame, items_of(op.operands[0])
    frame.matrix_operands = max(frame.matrix_operands, first + len(results))
    return "".join(
        frame.write(each, "b64", f"r->matrix[{index}].bits")
        + frame.write_undefined(each, f"r->matrix[{index}].undefined")
        for index, each in enumerate(results, first)
    )


def _together(op: Operation, form: str) -> str:
    return op.wait(f"matrix_collective(t, {form}, r->matrix)")


def _counts(*groups: Sequence[Operand]) -> str:
    return "{" + ", ".join(str(len(each)) for each in groups) + "}"


def _multiply(op: Operation) -> str:
    # wmma's layouts only say how the fragments were loaded. mma has others only for Volta's shape.
    op.ignore("row", "col", "rn")
    if op.name == "mma" and "m8n8k4" in op.modifiers and op.type != "f64":
        raise UnsupportedError("Volta's shape")
    a, b, c = map(items_of, op.operands[1:])
    fields = {"registers": _counts(a, b, c), "saturates": int(bool(op.take("satfinite")))}
    if len(_listed_types(op)) == 2:
        form = _form(op, "MULTIPLY", "dc", a="F16", b="F16", **fields)
    else:
        form = _form(op, "MULTIPLY", "dabc", **fields)
    floats = "f64" if op.type == "f64" else "b32"
    return _given(op, [*a, *b, *c], floats) + _together(op, form) + _taken(op)


def _wmma(op: Operation) -> str | Code:
    action = op.take("mma", "load", "store")
    if action == "mma":
        return _multiply(op)
    stores, space = action == "store", op.take(*SHARED_SPACES, "global")
    registers, floats = items_of(op.operands[stores]), "f64" if op.type == "f64" else "b32"
    form = _form(
        op,
        f"{action.upper()}_FRAGMENT",
        "a",
        fragment=f"'{op.take('a', 'b', 'c', 'd').replace('d', 'c')}'",
        transposes=int(op.take("row", "col") == "col"),
        registers=_counts(registers),
    )
    stride = op.read(2, "u32") if len(op.operands) > 2 else "0"
    where = [generic_address(op, op.operands[not stores], space), stride]
    text = _given(op, [*where, *(registers if stores else ())], floats)
    text += f"move_fragment(t, {form}, r->matrix);" + ("" if stores else _taken(op))
    return Code(op.at_site(text), accesses_memory=True)


def _move_rows(op: Operation) -> str:
    if op.type != "b16" or "m8n8" not in op.modifiers:
        raise UnsupportedError("this shape")
    op.ignore("x1", "x2", "x4")
    stores, transposes = op.name == "stmatrix", int(bool(op.take("trans")))
    if op.name == "movmatrix":
        return _given(op, op.operands[1:]) + _together(op, _form(op, "TRANSPOSE")) + _taken(op)
    registers = items_of(op.operands[stores])
    address = generic_address(op, op.operands[not stores], op.take(*SHARED_SPACES))
    operation = "STORE_ROWS" if stores else "LOAD_ROWS"
    form = _form(op, operation, registers=_counts(registers), transposes=transposes)
    text = _given(op, [address, *(registers if stores else ())], "b32") + _together(op, form)
    return text if stores else text + _taken(op)


def _wgmma(op: Operation) -> str:
    action = op.take("fence", "commit_group", "wait_group", "mma_async")
    if action == "wait_group":
        return _given(op, op.operands) + _together(op, _form(op, "GROUP_WAIT"))
    if action != "mma_async":
        op.ignore("sync", "aligned")
        return "commit_group(t, MULTIPLY_GROUPS);" if action == "commit_group" else ""
    sums, a, b, adds, *settings = op.operands
    in_registers = a.items if isinstance(a, Group) else ()
    scales, transposed = settings[:2] or [Number(1)] * 2, settings[2:]
    transposed = [*[Number(0)] * (2 - len(transposed)), *transposed]
    given = ["0" if in_registers else a, b, adds, *scales, *transposed]
    registers = _counts(in_registers, (), items_of(sums))
    saturates = int(bool(op.take("satfinite")))
    form = _form(op, "GROUP_MULTIPLY", "dab", registers=registers, saturates=saturates)
    text = _given(op, [*given, *items_of(sums), *in_registers])
    return text + _together(op, form) + _taken(op, _FIRST_SUM)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("ldmatrix", "stmatrix", "movmatrix"), _move_rows),
    "mma": _multiply,
    "wmma": _wmma,
    "wgmma": _wgmma,
}

"""Moves, conversions, comparisons and selections, of any type."""

from verification.cuda.ptx.syntax import bits_of
from verification.emulator.elements import (
    is_float,
    is_narrow,
    read_elements,
    write_elements,
)
from verification.emulator.floats import write_floats
from verification.emulator.frame import c_type
from verification.emulator.operation import Handler, Operation, items_of

_ORDERED = {
    "eq": "{0} == {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "ne": "{0} < {1} || {0} > {1}",
    "gt": "{0} > {1}",
    "ge": "{0} >= {1}",
    "lo": "{0} < {1}",
    "ls": "{0} <= {1}",
    "hi": "{0} > {1}",
    "hs": "{0} >= {1}",
}
_EITHER_NAN = "{0} != {0} || {1} != {1}"
_COMPARISONS = {
    **_ORDERED,
    **{f"{name}u": f"{test} || {_EITHER_NAN}" for name, test in _ORDERED.items()},
    "nan": _EITHER_NAN,
    "num": f"!({_EITHER_NAN})",
}
_COMBINATIONS = {"and": "&", "or": "|", "xor": "^"}
_TO_INTEGRAL = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_CLASSES = {
    "finite": "isfinite({0})",
    "infinite": "isinf({0})",
    "number": "!isnan({0})",
    "notanumber": "isnan({0})",
    "normal": "isnormal({0}) || {0} == 0",
    "subnormal": "fpclassify({0}) == FP_SUBNORMAL",
}


def _move(op: Operation) -> str:
    targets, sources = map(items_of, op.operands)
    bits, frame = bits_of(op.type), op.frame
    if len(targets) == len(sources) == 1:
        plain = "pred" if op.type == "pred" else f"b{bits}"
        return op.result(frame.bits(sources[0], op.type), plain)
    taken, given = bits // len(sources), bits // len(targets)
    whole = "u128" if bits > 64 else "u64"
    parts = (
        f"({whole}){frame.read(each, f'b{taken}')} << {i * taken}" for i, each in enumerate(sources)
    )
    writes = (
        frame.write(each, f"b{given}", f"all >> {i * given}") for i, each in enumerate(targets)
    )
    return f"{{ {whole} all = {' | '.join(parts)}; {''.join(writes)} }}"


def _convert(op: Operation) -> str:
    if op.take("pack"):
        return _pack(op)
    to, source = op.types
    flushes = bool(op.take("ftz"))
    # Of two operands, the first goes to the upper half.
    values = [
        each
        for operand in reversed(op.operands[1:])
        for each in read_elements(op, operand, source, flushes=flushes and source == "f32")
    ]
    if function := _TO_INTEGRAL.get(op.take(*_TO_INTEGRAL)):
        values = [f"{function}({each})" for each in values]
    if is_float(to):
        formula = f"({to})({{0}})"
        if is_narrow(to):
            formula = "{0}" if is_float(source) else "odd_integer({0})"
        sources = [[each] for each in values]
        return write_floats(op, formula, sources, flushes=flushes and to == "f32")
    (value,), bits, saturates = values, bits_of(to), op.take("sat")
    if is_float(source):
        for_nan = 1 << bits - 1 if source == "f64" or bits == 64 else 0
        return op.result(f"clamped_float({value}, {_limits(to)}, {for_nan}ull)", to)
    return op.result(f"clamped({value}, {_limits(to)})" if saturates else value, to)


def _limits(type_name: str) -> str:
    bits = bits_of(type_name)
    highest = (1 << bits - (type_name[0] == "s")) - 1
    return f"-{highest}ll - 1, {highest}ll" if type_name[0] == "s" else f"0, {highest}ull"


def _pack(op: Operation) -> str:
    op.take("sat")
    to = op.take("s4", "u4", "s2", "u2") or op.type
    bits, (high, low, *rest) = bits_of(to), op.sources("s32")
    parts = [f"(clamped({each}, {_limits(to)}) & {(1 << bits) - 1})" for each in (low, high)]
    shifted = (f"(u32){each} << {index * bits}" for index, each in enumerate([*parts, *rest]))
    return op.result(" | ".join(shifted), "b32")


def _compare(op: Operation) -> str:
    compared, flushes = op.types[-1], bool(op.take("ftz"))
    a, b = (read_elements(op, each, compared, flushes=flushes) for each in op.operands[1:3])
    test = _COMPARISONS[op.take(*_COMPARISONS)]
    operator = _COMBINATIONS.get(op.take(*_COMBINATIONS))
    other = f"{operator} {op.read(3, 'pred')}" if operator else ""
    holds = [f"({test.format(*each)})" for each in zip(a, b, strict=True)]
    if op.name == "set":
        result = op.type if is_float(op.type) or len(holds) == 1 else "u16x2"
        true = 1 if is_float(op.type) else -1
        return write_elements(op, [f"({each} {other}) ? {true} : 0" for each in holds], result)
    second = holds[1] if len(holds) == 2 else f"!{holds[0]}"
    outcomes = f"bool first = {holds[0]} {other}, second = {second} {other};"
    return f"{{ {outcomes} {op.result('first', 'pred', 'second')} }}"


def _select(op: Operation) -> str:
    test = op.read(3, "pred") if op.name == "selp" else f"{op.read(3, op.types[1])} >= 0"
    yes, no = (op.frame.bits(op.operands[i], op.type) for i in (1, 2))
    return op.result(f"{test} ? {yes} : {no}", c_type(f"b{bits_of(op.type)}"))


def _classify(op: Operation) -> str:
    return op.result(_CLASSES[op.take(*_CLASSES)].format(op.read(1)), "pred")


HANDLERS: dict[str, Handler] = {
    "mov": _move,
    "cvt": _convert,
    "set": _compare,
    "setp": _compare,
    "selp": _select,
    "slct": _select,
    "testp": _classify,
}

"""Moves, conversions, comparisons and selections, of any type."""

from verification.cuda.ptx.syntax import bits_of
from verification.emulator.floats import flushed, rounded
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
    parts = (
        f"(u64){frame.read(each, f'b{taken}')} << {i * taken}" for i, each in enumerate(sources)
    )
    writes = (
        frame.write(each, f"b{given}", f"all >> {i * given}") for i, each in enumerate(targets)
    )
    return f"{{ u64 all = {' | '.join(parts)}; {''.join(writes)} }}"


def _convert(op: Operation) -> str:
    to, source = op.types
    flushes = bool(op.take("ftz"))
    value = flushed(op.read(1, source), source, flushes=flushes)
    if function := _TO_INTEGRAL.get(op.take(*_TO_INTEGRAL)):
        value = f"{function}({value})"
    if to[0] == "f":
        return op.result(flushed(rounded(op, f"({to})({value})", to), to, flushes=flushes), to)
    name = f"INT{bits_of(to)}"
    limits = f"{name}_MIN, {name}_MAX" if to[0] == "s" else f"0, U{name}_MAX"
    if op.take("sat") or source[0] == "f":
        value = f"{'clamped_float' if source[0] == 'f' else 'clamped'}({value}, {limits})"
    return op.result(value, to)


def _compare(op: Operation) -> str:
    compared, flushes = op.types[-1], bool(op.take("ftz"))
    a, b = (flushed(op.read(i, compared), compared, flushes=flushes) for i in (1, 2))
    holds = _COMPARISONS[op.take(*_COMPARISONS)].format(a, b)
    operator = _COMBINATIONS.get(op.take(*_COMBINATIONS))
    other = f"{operator} {op.read(3, 'pred')}" if operator else ""
    if op.name == "set":
        return op.result(f"(({holds}) {other}) ? {'1' if op.type == 'f32' else '-1'} : 0")
    outcomes = f"bool yes = ({holds}) {other}, no = !({holds}) {other};"
    return f"{{ {outcomes} {op.result('yes', 'pred', 'no')} }}"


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

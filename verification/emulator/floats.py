"""Floating-point instructions. Those that a GPU approximates are computed in full."""

from verification.emulator.elements import flushed, is_narrow, read_elements, write_elements
from verification.emulator.operation import Handler, Operation

# {f} makes a function's name that of its single-precision form.
_FORMULAS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "fma": "fma{f}({0}, {1}, {2})",
    "mad": "fma{f}({0}, {1}, {2})",
    "neg": "-{0}",
    "abs": "fabs{f}({0})",
    "min": "float_min({0}, {1})",
    "max": "float_max({0}, {1})",
    "copysign": "copysign{f}({1}, {0})",
    "rcp": "1 / {0}",
    "sqrt": "sqrt{f}({0})",
    "rsqrt": "1 / sqrt({0})",
    "ex2": "exp2({0})",
    "lg2": "log2({0})",
    "sin": "sin({0})",
    "cos": "cos({0})",
    "tanh": "tanh({0})",
}
# A double holds the product of two narrow floats exactly, but not always their sum.
_NARROW_FORMULAS = _FORMULAS | {
    "add": "odd_sum({0}, {1})",
    "sub": "odd_sum({0}, -{1})",
    "fma": "odd_sum({0} * {1}, {2})",
}
_MODES = {"rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}


def write_floats(op: Operation, formula: str, sources: list[list[str]], *, flushes: bool) -> str:
    """Apply the formula to each element's sources, then round and limit it as the modifiers say."""
    rounding = op.take("rn", "rna", *_MODES) or "rn"
    for modifier, function in (("sat", "saturated"), ("relu", "rectified")):
        formula = f"{function}({formula})" if op.take(modifier) else formula
    if rounding in _MODES and not is_narrow(op.type):
        formula = f"ROUNDED({op.type}, {_MODES[rounding]}, {formula})"
        sources = [[f"OPAQUE({each})" for each in element] for element in sources]
    suffix = "f" if op.type == "f32" else ""
    values = [formula.format(*element, f=suffix) for element in sources]
    values = [flushed(each, op.type, flushes=flushes) for each in values]
    return write_elements(op, values, op.type, rounding, finite=bool(op.take("satfinite")))


def _by_formula(op: Operation) -> str:
    op.ignore("approx", "full")
    flushes = bool(op.take("ftz"))
    formula = (_NARROW_FORMULAS if is_narrow(op.type) else _FORMULAS)[op.name]
    if op.take("xorsign") and op.take("abs"):
        magnitude = formula.format("fabs({0})", "fabs({1})")
        formula = f"copysign({magnitude}, !signbit({{0}}) == !signbit({{1}}) ? 1 : -1)"
    if op.take("NaN"):
        formula = f"(isunordered({{0}}, {{1}}) ? NAN : {formula})"
    operands = (read_elements(op, each, op.type, flushes=flushes) for each in op.operands[1:])
    return write_floats(op, formula, [*map(list, zip(*operands, strict=True))], flushes=flushes)


HANDLERS: dict[str, Handler] = dict.fromkeys(_FORMULAS, _by_formula)

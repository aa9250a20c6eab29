"""Floating-point instructions. Those that a GPU approximates are computed in full."""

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
_MODES = {"rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}


def rounded(op: Operation, expression: str, type_name: str) -> str:
    mode = _MODES.get(op.take("rn", *_MODES))
    value = f"ROUNDED({type_name}, {mode}, {expression})" if mode else expression
    return f"saturated({value})" if op.take("sat") else value


def flushed(value: str, type_name: str, *, flushes: bool) -> str:
    return f"flushed({value})" if flushes and type_name == "f32" else value


def _by_formula(op: Operation) -> str:
    op.ignore("approx", "full")
    flushes = bool(op.take("ftz"))
    sources = (flushed(each, op.type, flushes=flushes) for each in op.sources())
    value = _FORMULAS[op.name].format(*sources, f="f" if op.type == "f32" else "")
    return op.result(flushed(rounded(op, value, op.type), op.type, flushes=flushes))


HANDLERS: dict[str, Handler] = dict.fromkeys(_FORMULAS, _by_formula)

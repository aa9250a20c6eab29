"""Operands as lists of numbers. A packed type has two, and a narrow float is a double meanwhile."""

from verification.cuda.ptx.syntax import NARROW_FLOATS, Operand, bits_of
from verification.emulator.operation import Operation


def scalar_of(type_name: str) -> str:
    return type_name.removesuffix("x2")


def is_narrow(type_name: str) -> bool:
    return scalar_of(type_name) in NARROW_FLOATS


def is_float(type_name: str) -> bool:
    return type_name in ("f32", "f64") or is_narrow(type_name)


def flushed(value: str, type_name: str, *, flushes: bool) -> str:
    smallest = {"f32": "0x1p-126", "bf16": "0x1p-126", "f16": "0x1p-14"}.get(scalar_of(type_name))
    return f"FLUSHED({value}, {smallest})" if flushes and smallest else value


def unpacked(bits: str, type_name: str) -> list[str]:
    """The lowest comes first."""
    scalar = scalar_of(type_name)
    parts = [f"{bits} >> {shift}" for shift in range(0, bits_of(type_name), bits_of(scalar))]
    if is_narrow(scalar):
        return [f"widened({each}, {scalar.upper()})" for each in parts]
    return [f"as_{scalar}({each})" if is_float(scalar) else f"({scalar})({each})" for each in parts]


def packed(values: list[str], type_name: str, rounding: str = "rn", *, finite: bool = False) -> str:
    scalar = scalar_of(type_name)
    if is_narrow(scalar):
        how = f"{scalar.upper()}, {rounding.upper()}, {int(finite)}"
        values = [f"narrowed({each}, {how})" for each in values]
    elif is_float(scalar):
        values = [f"bits_of_{scalar}({each})" for each in values]
    width = bits_of(scalar)
    parts = (f"(u64)(u{width})({each}) << {index * width}" for index, each in enumerate(values))
    return f"({' | '.join(parts)})"


def read_elements(
    op: Operation, operand: Operand, type_name: str, *, flushes: bool = False
) -> list[str]:
    if is_narrow(type_name) or type_name != scalar_of(type_name):
        values = unpacked(op.frame.bits(operand, f"b{bits_of(type_name)}"), type_name)
    else:
        values = [op.frame.read(operand, type_name)]
    return [flushed(each, type_name, flushes=flushes) for each in values]


def write_elements(
    op: Operation, values: list[str], type_name: str, rounding: str = "rn", *, finite: bool = False
) -> str:
    if len(values) == 1 and not is_narrow(type_name):
        return op.result(values[0], type_name)
    return op.result(packed(values, type_name, rounding, finite=finite), f"b{bits_of(type_name)}")

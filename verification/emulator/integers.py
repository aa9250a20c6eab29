"""Integer and logic instructions. Sums and products wrap: the C is compiled with -fwrapv."""

from verification.cuda.ptx.syntax import bits_of
from verification.emulator.elements import read_elements, write_elements
from verification.emulator.frame import c_type
from verification.emulator.operation import Handler, Operation

# {0}, {1}, ... are the sources, and {bits} and {signed} describe their type.
_FORMULAS = {
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "cnot": "!{0}",
    "neg": "-{0}",
    "abs": "{0} < 0 ? -{0} : {0}",
    "sad": "{2} + ({0} < {1} ? {1} - {0} : {0} - {1})",
    # A GPU does not trap on a division by zero, or on one that overflows.
    "div": "!{1} ? ~0ull : {signed} && {1} == -1 ? -{0} : {0} / {1}",
    "rem": "!{1} ? ~0ull : {signed} && {1} == -1 ? 0 : {0} % {1}",
    "brev": "reversed({0}, {bits})",
    "bfe": "extracted({0}, {1}, {2}, {bits}, {signed})",
    "bfi": "inserted({0}, {1}, {2}, {3})",
    "lop3": "looked_up({0}, {1}, {2}, {3})",
    "fns": "nth_set_bit({0}, {1}, {2})",
}
# What each mode of prmt selects, for the four values of its selector's lowest bits.
_PERMUTATIONS = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}


def _by_formula(op: Operation) -> str:
    facts = {"bits": bits_of(op.type), "signed": int(op.type[0] == "s")}
    return op.result(_FORMULAS[op.name].format(*op.sources(), **facts))


def _permute(op: Operation) -> str:
    low, high, selector = op.sources()
    if mode := op.take(*_PERMUTATIONS):
        selector = f"{_PERMUTATIONS[mode]:#x}ull >> {selector} % 4 * 16"
    return op.result(f"permuted({low}, {high}, {selector})")


def _dot_product(op: Operation) -> str:
    a, b, c = op.sources("u32")
    b += " >> 16" if op.take("lo", "hi") == "hi" else ""
    signs = ", ".join(str(int(each[0] == "s")) for each in op.types)
    return op.result(f"{c} + dot_product({a}, {b}, {op.name[2]}, {signs})", "u32")


def _by_element(op: Operation, formula: str) -> str:
    a, b = (read_elements(op, each, op.type) for each in op.operands[1:])
    return write_elements(op, [formula.format(*each) for each in zip(a, b, strict=True)], op.type)


def _not(op: Operation) -> str:
    return op.result(("!" if op.type == "pred" else "~") + op.read(1))


def _sum(op: Operation) -> str:
    sign = "+" if op.name.startswith("add") else "-"
    if op.type.endswith("x2"):
        return _by_element(op, f"{{0}} {sign} {{1}}")
    if op.take("sat"):
        return op.result(f"clamped((s64){op.read(1)} {sign} {op.read(2)}, INT32_MIN, INT32_MAX)")
    return _carried(op, op.read(1), sign, op.read(2), op.type)


def _carried(op: Operation, a: str, sign: str, b: str, type_name: str) -> str:
    """`addc` and its kin take the carry in, and `.cc` gives it out.

    As on a GPU, a subtraction adds the complement, so its carry is 1 unless it borrows.
    """
    takes, gives, bits = op.name in ("addc", "subc", "madc"), op.take("cc"), bits_of(type_name)
    if not (takes or gives):
        return op.result(f"({a}) {sign} {b}", type_name)
    carry, second = "r->carry" if takes else int(sign == "-"), "~" * (sign == "-") + b
    total = f"u128 total = (u128)(u{bits})({a}) + (u{bits})({second}) + {carry};"
    total += f" r->carry = total >> {bits};" if gives else ""
    return f"{{ {total} {op.result('total', type_name)} }}"


def _product(op: Operation) -> str:
    half, bits = op.take("lo", "hi", "wide"), bits_of(op.type)
    wide, a, b = f"{op.type[0]}{2 * bits}", op.read(1), op.read(2)
    if op.name.endswith("24"):
        a, b = (f"({op.type})({each} << 8) >> 8" for each in (a, b))
        bits = 16
    product = f"({c_type(wide)})({a}) * ({b})" + (f" >> {bits}" if half == "hi" else "")
    result_type = wide if half == "wide" else op.type
    if op.name.startswith("mul"):
        return op.result(product, result_type)
    if op.take("sat"):
        return op.result(f"clamped((s64)(s32)({product}) + {op.read(3)}, INT32_MIN, INT32_MAX)")
    return _carried(op, product, "+", op.read(3, result_type), result_type)


def _extreme(op: Operation) -> str:
    chosen = f"({{0}} {'<' if op.name == 'min' else '>'} {{1}} ? {{0}} : {{1}})"
    return _by_element(op, f"{chosen} < 0 ? 0 : {chosen}" if op.take("relu") else chosen)


def _shift(op: Operation) -> str:
    value, amount, bits = op.read(1), op.read(2, "u32"), bits_of(op.type)
    shifted_out = f"{value} >> {bits - 1}" if op.name == "shr" and op.type[0] == "s" else "0"
    operator = "<<" if op.name == "shl" else ">>"
    return op.result(f"{amount} < {bits} ? {value} {operator} {amount} : {shifted_out}")


def _limited(op: Operation, *amounts: str) -> list[str]:
    clamps = op.take("clamp", "wrap") == "clamp"
    return [f"({each} < 32 ? {each} : 32)" if clamps else f"({each} % 32)" for each in amounts]


def _funnel_shift(op: Operation) -> str:
    low, high, given = op.sources()
    (amount,), both = _limited(op, given), f"((u64){high} << 32 | {low})"
    is_left = op.take("l", "r") == "l"
    return op.result(f"{both} << {amount} >> 32" if is_left else f"{both} >> {amount}")


def _bit_mask(op: Operation) -> str:
    start, length = _limited(op, *op.sources())
    return op.result(f"low_bits({length}) << {start}")


def _extend(op: Operation) -> str:
    (length,) = _limited(op, op.read(2, "u32"))
    return op.result(f"extracted({op.read(1)}, 0, {length}, 32, {int(op.type[0] == 's')})")


def _count_bits(op: Operation) -> str:
    value, bits = op.read(1), bits_of(op.type)
    flags = f"{int(op.type[0] == 's')}, {int(bool(op.take('shiftamt')))}"
    counts = {
        "popc": f"__builtin_popcountll({value})",
        "clz": f"leading_zeros({value}, {bits})",
        "bfind": f"highest_bit({value}, {bits}, {flags})",
    }
    return op.result(counts[op.name], "u32")


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_FORMULAS, _by_formula),
    **dict.fromkeys(("add", "sub", "addc", "subc"), _sum),
    **dict.fromkeys(("mul", "mad", "madc", "mul24", "mad24"), _product),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("shl", "shr"), _shift),
    **dict.fromkeys(("popc", "clz", "bfind"), _count_bits),
    **dict.fromkeys(("dp4a", "dp2a"), _dot_product),
    "prmt": _permute,
    "not": _not,
    "shf": _funnel_shift,
    "bmsk": _bit_mask,
    "szext": _extend,
}

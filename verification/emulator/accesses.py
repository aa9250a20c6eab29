"""Instructions that touch memory, or work on addresses."""

from verification.cuda.ptx.syntax import Address, Operand, UnsupportedError, Variable, bits_of
from verification.emulator.elements import is_float, is_narrow, packed, unpacked
from verification.emulator.frame import c_type
from verification.emulator.operation import Code, Handler, Operation, items_of

SHARED_SPACES = ("shared", "shared::cta", "shared::cluster")
# The emulator has no caches, so these change nothing.
CACHE_HINTS = ("nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1", "L2")

_SPACES = (*SHARED_SPACES, "global", "const", "local", "param", "param::entry", "param::func")
_UPDATES = {
    "and": "old & b",
    "or": "old | b",
    "xor": "old ^ b",
    "exch": "b",
    "add": "old + b",
    "inc": "old >= b ? 0 : old + 1",
    "dec": "old == 0 || old > b ? b : old - 1",
    "min": "b < old ? b : old",
    "max": "b > old ? b : old",
    "cas": "old == b ? {0} : old",
}


def generic_address(op: Operation, operand: Operand, space: str) -> str:
    address = f"(u64){op.frame.bits(operand, 'u64')}"
    base = operand.base if isinstance(operand, Address) else operand
    space = space or (base.space if isinstance(base, Variable) else "")
    if space in SHARED_SPACES:
        return f"SHARED({address})"
    # A device function's parameters lie in its local memory.
    is_local = space == "local" or (space.startswith("param") and not op.frame.is_kernel)
    return f"LOCAL({address})" if is_local else address


def _load_or_store(op: Operation) -> Code:
    space, stores = op.take(*_SPACES), op.name == "st"
    op.take("v2", "v4", "v8")
    op.ignore(*CACHE_HINTS)
    address, values = op.operands[not stores], items_of(op.operands[stores])
    if not isinstance(address, Address):
        raise UnsupportedError("its address")
    if pointer := op.frame.pointer_to(address.base):
        return Code(_pass_parameter(op, f"{pointer} + {address.offset}", values, stores=stores))
    op.take_semantics()
    size, at = len(values) * bits_of(op.type) // 8, generic_address(op, address, space)
    is_plain_shared = at.startswith("SHARED") and op.semantics == ("weak", "no_scope")
    if not op.frame.checks:
        found = f"checked_access(t, {at}, {size}, {'WRITE' if stores else 'READ'})"
        text = op.at_site(_moves(op, found, values, "STORE(at[{}], {});" if stores else ""))
    elif stores:
        bits = [op.frame.bits(each, op.type) for each in values]
        masks = [*map(op.frame.undefined, values)]
        arrays = (f"({_element(op)}[]){{{', '.join(each)}}}" for each in (bits, masks))
        given = f"{next(arrays)}, {next(arrays) if {*masks} != {'0'} else 0}"
        text = f"write_{size}(t, {op.site}, {at}, {given});"
    elif is_plain_shared and size == bits_of(op.type) // 8 == 4:
        text = f"Value word = READ_SHARED_WORD({op.site}, {at}); "
        text += op.frame.write(values[0], _element(op), "word.bits")
        text += op.frame.write_undefined(values[0], f"({_element(op)})word.undefined")
    else:
        read = f"read_shared_{size}" if is_plain_shared else f"read_{size}"
        text = f"View view = {read}(t, {op.site}, {at}); {_moves(op, 'view.bytes', values)}"
        text += _load_masks(op, "view.written", values)
    is_private = space.startswith(("param", "local", "const"))  # No other thread can tell when.
    return Code(text, accesses_memory=not is_private)


def _element(op: Operation) -> str:
    return c_type(op.type.replace("f", "b"))


def _moves(op: Operation, pointer: str, values: tuple[Operand, ...], store: str = "") -> str:
    element = _element(op)
    moves = (
        store.format(i, op.frame.bits(each, op.type))
        if store
        else op.frame.write(each, element, f"at[{i}]")
        for i, each in enumerate(values)
    )
    return f"{{ {element}* at = ({element}*)({pointer}); {' '.join(moves)} }}"


def _load_masks(op: Operation, written: str, values: tuple[Operand, ...]) -> str:
    masks = (f"({_element(op)})~(({_element(op)}*)({written}))[{i}]" for i in range(len(values)))
    return "".join(map(op.frame.write_undefined, values, masks))


def _pass_parameter(
    op: Operation, pointer: str, values: tuple[Operand, ...], *, stores: bool
) -> str:
    text = _moves(op, pointer, values, "at[{}] = {};" if stores else "")
    written = f"{pointer} + {op.frame.written_offset}"
    if not op.frame.checks or pointer.startswith("(grid"):
        return text + "".join(op.frame.write_undefined(each, "0") for each in values)
    if not stores:
        return text + _load_masks(op, written, values)
    masks = enumerate(map(op.frame.undefined, values))
    return text + "".join(f"(({_element(op)}*)({written}))[{i}] = ~{mask};" for i, mask in masks)


def _atomic(op: Operation) -> Code:
    space, first = op.take(*_SPACES), int(op.name == "atom")
    op.take_semantics("relaxed", "gpu")
    op.ignore(*CACHE_HINTS, "noftz", "v2", "v4", "v8")
    update, frame, bits = op.take(*_UPDATES), op.frame, bits_of(op.type)
    address = generic_address(op, op.operands[first], space)
    given = items_of(op.operands[first + 1])
    size, sources = len(given) * bits // 8, op.operands[first + 1 : first + 2 + (update == "cas")]
    if frame.checks:
        undefined = " | ".join(map(frame.undefined, sources))
        arguments = f"{op.site}, {address}, {size}, {undefined}, {int(update == 'exch')}"
        text = f"Update update = checked_update(t, {arguments}); u{bits}* at = update.bytes;"
    else:
        text = f"u{bits}* at = checked_access(t, {address}, {size}, ATOMIC);"
    results = items_of(op.operands[0]) if first else ()
    for index, each in enumerate(given):
        new = _updated(op, update, frame.bits(each, op.type), frame.bits(sources[-1], op.type))
        text += f" u{bits} was{index} = at[{index}];"
        text += f" {{ u{bits} was = was{index}; STORE(at[{index}], {new}); }}"
    for index, each in enumerate(results):
        text += frame.write(each, op.type if op.type[0] == "s" else f"b{bits}", f"was{index}")
        text += frame.write_undefined(each, "update.undefined")
    return Code(f"{{ {text} }}", accesses_memory=True)


def _updated(op: Operation, update: str, given: str, last: str) -> str:
    if not is_float(op.type):
        kind = c_type(op.type)
        return (
            f"({{ {kind} old = was, b = {given}; {_UPDATES[update].format(f'({kind}){last}')}; }})"
        )
    formula = "odd_sum({}, {})" if is_narrow(op.type) else "{} + {}"
    formula = formula if update == "add" else f"float_{update}({{}}, {{}})"
    pairs = zip(unpacked("was", op.type), unpacked(given, op.type), strict=True)
    return packed([formula.format(*each) for each in pairs], op.type)


def _convert_address(op: Operation) -> str:
    to_space, space = op.take("to"), op.take(*_SPACES)
    if not to_space:
        return op.result(generic_address(op, op.operands[1], space))
    return op.result(op.read(1, "u32" if space in (*SHARED_SPACES, "local") else None))


def _is_in_space(op: Operation) -> str:
    address = op.read(1, "u64")
    shared, local = (f"WINDOW_OF({address}) == {each}_WINDOW" for each in ("SHARED", "LOCAL"))
    rank = f"((u32){address} >> SHARED_RANK_SHIFT)"
    own = f"{shared} && (!{rank} || {rank} == t->position->cluster_ctarank + 1)"
    tests = {
        "shared": own,
        "shared::cta": own,
        "shared::cluster": shared,
        "local": local,
        "global": f"!({shared} || {local})",
    }
    return op.result(tests[op.take(*tests)], "pred")


def _map_to_block(op: Operation) -> str:
    mapped = f"shared_in_block(t, {op.read(1)}, {op.read(2, 'u32')})"
    written = op.result(mapped if op.take(*SHARED_SPACES) else f"SHARED({mapped})")
    return op.at_site(written)


def _rank_of_address(op: Operation) -> str:
    op.take(*SHARED_SPACES)
    rank = f"({op.read(1, 'u32')} >> SHARED_RANK_SHIFT)"
    return op.result(f"{rank} ? {rank} - 1 : t->position->cluster_ctarank", "u32")


def _fence(op: Operation) -> str:
    """Every write is seen at once, so only observers care. A proxy fence alone stays weak."""
    if "proxy" in op.modifiers:
        op.take_semantics()
    else:
        op.take_semantics("sc" if op.name == "membar" else "acq_rel", "gpu")  # For `membar.gl`.
    op.modifiers.clear()
    return f"fence(t, {op.site});"


def _hint(op: Operation) -> str:
    op.modifiers.clear()
    return op.result("0", "b64") if op.name == "createpolicy" else ""


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("ld", "ldu", "st"), _load_or_store),
    **dict.fromkeys(("atom", "red"), _atomic),
    **dict.fromkeys(("prefetch", "prefetchu", "applypriority", "createpolicy"), _hint),
    # Kernels run one after another, and registers and caches have no limit.
    **dict.fromkeys(("griddepcontrol", "setmaxnreg", "discard"), _hint),
    **dict.fromkeys(("fence", "membar"), _fence),
    "cvta": _convert_address,
    "isspacep": _is_in_space,
    "mapa": _map_to_block,
    "getctarank": _rank_of_address,
}

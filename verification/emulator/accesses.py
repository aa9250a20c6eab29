"""Instructions that touch memory, or work on addresses."""

from verification.cuda.ptx.syntax import Address, UnsupportedError, Variable, bits_of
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


def generic_address(op: Operation, position: int, space: str) -> str:
    operand = op.operands[position]
    address = f"(u64){op.frame.bits(operand, 'u64')}"
    base = operand.base if isinstance(operand, Address) else operand
    space = space or (base.space if isinstance(base, Variable) else "")
    if space in SHARED_SPACES:
        return f"SHARED({address})"
    # A device function's parameters lie in its local memory.
    is_local = space == "local" or (space.startswith("param") and not op.frame.kernel_parameters)
    return f"LOCAL({address})" if is_local else address


def _load_or_store(op: Operation) -> Code:
    space, stores = op.take(*_SPACES), op.name == "st"
    op.take("v2", "v4", "v8")
    op.take_semantics()
    op.ignore(*CACHE_HINTS)
    address, values = op.operands[not stores], items_of(op.operands[stores])
    if not isinstance(address, Address):
        raise UnsupportedError("its address")
    element = c_type(op.type.replace("f", "b"))
    if pointer := op.frame.pointer_to(address.base):
        found = f"{pointer} + {address.offset}"
    else:
        size, access = len(values) * bits_of(op.type) // 8, "WRITE" if stores else "READ"
        found = f"checked_access(t, {generic_address(op, not stores, space)}, {size}, {access})"
    store = "at[{}] = {};" if pointer else "STORE(at[{}], {});"
    moves = (
        store.format(i, op.frame.bits(each, op.type))
        if stores
        else op.frame.write(each, element, f"at[{i}]")
        for i, each in enumerate(values)
    )
    text = f"{{ {element}* at = ({element}*)({found}); {' '.join(moves)} }}"
    if space.startswith(("param", "local", "const")):  # No other thread can tell when.
        return Code(text if pointer else f"t->site = {op.site}; {text}")
    return Code(text, accesses_memory=True)


def _atomic(op: Operation) -> Code:
    space, first = op.take(*_SPACES), int(op.name == "atom")
    op.take_semantics("relaxed", "gpu")
    op.ignore(*CACHE_HINTS)
    update = op.take(*_UPDATES)
    new = _UPDATES[update].format(op.read(first + 2) if update == "cas" else "")
    kind, bits, address = c_type(op.type), bits_of(op.type), generic_address(op, first, space)
    old, new = (f"as_{kind}(*at)", f"bits_of_{kind}({new})") if kind[0] == "f" else ("*at", new)
    text = (
        f"u{bits}* at = checked_access(t, {address}, {bits // 8}, ATOMIC); "
        f"{kind} old = {old}, b = {op.read(first + 1)}; STORE(*at, {new});"
    )
    return Code(f"{{ {text} {op.result('old') if first else ''} }}", accesses_memory=True)


def _convert_address(op: Operation) -> str:
    to_space, space = op.take("to"), op.take(*_SPACES)
    if not to_space:
        return op.result(generic_address(op, 1, space))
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
    return f"t->site = {op.site}; {written}"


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
    # Kernels run one after another, so no grid ever has to wait for the one before.
    **dict.fromkeys(("nanosleep", "griddepcontrol"), _hint),
    **dict.fromkeys(("fence", "membar"), _fence),
    "cvta": _convert_address,
    "isspacep": _is_in_space,
    "mapa": _map_to_block,
    "getctarank": _rank_of_address,
}

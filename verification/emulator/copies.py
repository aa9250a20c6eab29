"""Asynchronous copies, and the mbarriers that they signal."""

from verification.cuda.ptx.syntax import Address, Group, Register, UnsupportedError
from verification.emulator.accesses import CACHE_HINTS, SHARED_SPACES, generic_address
from verification.emulator.operation import Code, Handler, Operation, items_of

_ARRIVALS, _TESTS = ("arrive", "arrive_drop"), ("test_wait", "try_wait")
_MBARRIER_DEFAULTS = {
    **dict.fromkeys(_ARRIVALS, ("release", "cta")),
    **dict.fromkeys(("expect_tx", "complete_tx"), ("relaxed", "cta")),
    **dict.fromkeys(_TESTS, ("acquire", "cta")),
}


def _mbarrier(op: Operation) -> Code:
    space, action = op.take(*SHARED_SPACES), op.take("init", "inval", *_MBARRIER_DEFAULTS)
    op.take_semantics(*_MBARRIER_DEFAULTS.get(action, ()))
    op.ignore("noComplete")
    position = int(action in _ARRIVALS + _TESTS)
    barrier = generic_address(op, op.operands[position], space)
    given = op.read(position + 1, "u32") if len(op.operands) > position + 1 else "1"
    if action in _ARRIVALS:
        amounts = f"1, {given}" if op.take("expect_tx") else f"{given}, 0"
        text = op.result(f"mbarrier_update(t, {barrier}, {amounts}, {int(action != 'arrive')})")
    elif position:
        op.take("parity")  # The state that an arrival returns is its phase's parity too.
        backs_off = op.wait("back_off(t, true)") if op.frame.checks else ""
        passed, failed = op.result("1", "pred"), backs_off + op.result("0", "pred")
        text = f"if (mbarrier_passed(t, {barrier}, {given})) {{ {passed} }} else {{ {failed} }}"
    else:
        text = {
            "init": f"mbarrier_init(t, {barrier}, {given});",
            "expect_tx": f"mbarrier_update(t, {barrier}, 0, {given}, false);",
            "complete_tx": f"mbarrier_update(t, {barrier}, 0, -{given}, false);",
            "inval": "",
        }[action]
    return Code(op.at_site(text), accesses_memory=True)


def _copy(op: Operation) -> str | Code:
    if not op.take("async") or op.take("reduce"):
        raise UnsupportedError("this form")
    kind = "BULK_GROUPS" if op.take("bulk") else "COPY_GROUPS"
    if action := op.take("commit_group", "wait_group", "wait_all"):
        op.ignore("read")
        left = op.read(0, "u32") if op.operands else "0"
        commits, waits = f"commit_group(t, {kind});", f"wait_for_groups(t, {kind}, {left});"
        return {"commit_group": commits, "wait_group": waits, "wait_all": commits + waits}[action]
    if op.take("prefetch"):
        op.modifiers.clear()
        return ""
    if op.take("mbarrier") and op.take("arrive"):
        barrier = generic_address(op, op.operands[0], op.take(*SHARED_SPACES))
        is_expected = bool(op.take("noinc"))
        arrival = f"arrive_after_copies(t, {barrier}, {int(is_expected)});"
        return Code(op.at_site(arrival), accesses_memory=is_expected)
    text = _bulk_copy(op) if kind == "BULK_GROUPS" else _small_copy(op)
    op.ignore(*CACHE_HINTS)
    return Code(op.at_site(text), accesses_memory=True)


def _ends(op: Operation) -> list[str]:
    """The target's address and the source's. A tensor stands for its map."""
    spaces = [op.take(*SHARED_SPACES, "global") for _ in range(2)]
    ends = []
    for operand, space in zip(op.operands, spaces, strict=False):
        is_tensor = isinstance(operand, Address) and isinstance(operand.base, Group)
        address = items_of(operand.base)[0] if isinstance(operand, Address) else operand
        ends.append(generic_address(op, address if is_tensor else operand, space))
    return ends


def _small_copy(op: Operation) -> str:
    size = source_size = op.read(2, "u32")
    if len(op.operands) - bool(op.take("L2::cache_hint")) > 3:
        given = op.operands[3]
        is_flag = isinstance(given, Register) and given.type == "pred"
        source_size = f"{op.read(3, 'pred')} ? 0 : {size}" if is_flag else op.read(3, "u32")
    return f"copy_async(t, {', '.join(_ends(op))}, {size}, {source_size});"


def _bulk_copy(op: Operation) -> str:
    is_tensor, signals = bool(op.take("tensor")), bool(op.take("mbarrier::complete_tx::bytes"))
    op.ignore("bulk_group", "tile", "1d", "2d", "3d", "4d", "5d")
    (to, source), position = _ends(op), 2 if is_tensor else 3
    barrier = generic_address(op, op.operands[position], "shared") if signals else "0"
    blocks = op.read(position + 1, "u16") if op.take("multicast::cluster") else "0"
    if not is_tensor:
        return f"copy_bulk(t, {to}, {source}, {op.read(2, 'u32')}, {barrier}, {blocks});"
    if not isinstance(tensor := op.operands[signals], Address):
        raise UnsupportedError("its tensor")
    corner = [op.frame.read(each, "s32") for each in items_of(items_of(tensor.base)[1])]
    ends = f"{to}, {source}" if signals else f"{source}, {to}"
    box = f"(s32[]){{{', '.join(corner)}}}, {len(corner)}"
    return f"copy_tensor(t, {ends}, {box}, {barrier}, {blocks});"


HANDLERS: dict[str, Handler] = {"mbarrier": _mbarrier, "cp": _copy}

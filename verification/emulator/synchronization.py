"""Instructions by which threads wait for each other, or for a copy."""

from verification.cuda.ptx.syntax import Register, UnsupportedError
from verification.emulator.accesses import CACHE_HINTS, SHARED_SPACES, generic_address
from verification.emulator.operation import Code, Handler, Operation

_WARP_OPERATIONS = {
    "shfl": ("SHUFFLE", ("up", "down", "bfly", "idx")),
    "vote": ("VOTE", ("all", "any", "uni", "ballot")),
    "match": ("MATCH", ("any", "all")),
    "redux": ("REDUX", ("add", "min", "max", "and", "or", "xor")),
}
_BLOCK_VOTES = {"popc": "t->result", "or": "t->result", "and": "t->result_flag"}
_MBARRIER_DEFAULTS = {
    "arrive": ("release", "cta"),
    "expect_tx": ("relaxed", "cta"),
    **dict.fromkeys(("test_wait", "try_wait"), ("acquire", "cta")),
}


def _wait(op: Operation, call: str) -> str:
    return f"WAIT({op.site}, {call})"


def _warp_operation(op: Operation) -> str:
    family, modes = _WARP_OPERATIONS[op.name]
    mode = op.take(*modes)
    if not (mode and op.take("sync")) or op.type[0] == "f":
        raise UnsupportedError("this form")
    mask, value = op.read(-1, "u32"), op.read(1, "pred" if op.name == "vote" else op.type)
    source = f"{op.read(2)}, {op.read(3)}" if op.name == "shfl" else "0, 0"
    waits = _wait(op, f"warp_collective(t, {family}_{mode.upper()}, {mask}, {value}, {source})")
    return waits + op.result("t->result", "u32" if op.name == "match" else None, "t->result_flag")


def _elect(op: Operation) -> str:
    op.take("sync")
    waits = _wait(op, f"warp_collective(t, ELECT, {op.read(1, 'u32')}, 0, 0, 0)")
    return waits + op.result("t->result", "u32", "t->result_flag")


def _active_mask(op: Operation) -> str:
    return _wait(op, "wait_for_active_mask(t)") + op.result("t->result")


def _barrier(op: Operation) -> str:
    level, action = op.take("warp", "cluster"), op.take("sync", "arrive", "wait", "red")
    op.ignore("aligned", "cta")
    if level == "warp":
        return _wait(op, f"warp_collective(t, WARP_SYNC, {op.read(0, 'u32')}, 0, 0, 0)")
    if level == "cluster":
        op.take_semantics("release" if action == "arrive" else "acquire", "cluster")
        return _wait(op, "arrive_at_cluster(t)" if action == "arrive" else "wait_for_cluster(t)")
    votes = action == "red"
    barrier, *threads = (op.read(i, "u32") for i in range(votes, len(op.operands) - votes))
    vote = op.read(-1, "pred") if votes else "0"
    arguments = f"{barrier}, {threads[0] if threads else 0}, {vote}, {int(action != 'arrive')}"
    result = op.result(_BLOCK_VOTES[op.take(*_BLOCK_VOTES)]) if votes else ""
    return _wait(op, f"arrive_at_barrier(t, {arguments})") + result


def _mbarrier(op: Operation) -> Code:
    space = op.take(*SHARED_SPACES)
    action = op.take("init", "inval", "arrive", "expect_tx", "test_wait", "try_wait")
    op.take_semantics(*_MBARRIER_DEFAULTS.get(action, ()))
    position = int(action in ("arrive", "test_wait", "try_wait"))
    barrier = generic_address(op, position, space)
    given = op.read(position + 1, "u32") if len(op.operands) > position + 1 else "1"
    if action == "arrive":
        amounts = f"1, {given}" if op.take("expect_tx") else f"{given}, 0"
        text = op.result(f"mbarrier_update(t, {barrier}, {amounts})")
    elif position:
        op.take("parity")  # The state that an arrival returns is its phase's parity too.
        text = op.result(f"mbarrier_passed(t, {barrier}, {given})", "pred")
    else:
        text = {
            "init": f"mbarrier_init(t, {barrier}, {given});",
            "expect_tx": f"mbarrier_update(t, {barrier}, 0, {given});",
            "inval": "",
        }[action]
    return Code(text, accesses_memory=True)


def _copy(op: Operation) -> str | Code:
    op.take("async")
    is_bulk = op.take("bulk")
    if not is_bulk and op.take("commit_group", "wait_group", "wait_all"):
        return ""  # Such copies land at once.
    if not is_bulk and op.take("mbarrier") and op.take("arrive"):
        op.ignore(*SHARED_SPACES, "b64")
        # The copies have landed. Without `noinc`, the arrival only undoes its own increment.
        arrival = f"mbarrier_update(t, {generic_address(op, 0, 'shared')}, 1, 0);"
        return Code(arrival, accesses_memory=True) if op.take("noinc") else ""
    if is_bulk and op.take("prefetch"):
        op.modifiers.clear()
        return ""
    if op.take(*SHARED_SPACES, "global") not in SHARED_SPACES or not op.take("global"):
        raise UnsupportedError("this direction")
    has_policy = bool(op.take("L2::cache_hint"))
    op.ignore(*CACHE_HINTS)
    size = op.read(2, "u32")
    ends = f"{generic_address(op, 0, 'shared')}, {generic_address(op, 1, 'global')}, {size}"
    if is_bulk:
        op.take("mbarrier::complete_tx::bytes")
        text = f"copy_bulk(t, {ends}, {generic_address(op, 3, 'shared')});"
    elif len(op.operands) - has_policy == 3:
        text = f"copy_async(t, {ends}, {size});"
    else:
        given = op.operands[3]
        is_flag = isinstance(given, Register) and given.type == "pred"
        source_size = f"{op.read(3, 'pred')} ? 0 : {size}" if is_flag else op.read(3, "u32")
        text = f"copy_async(t, {ends}, {source_size});"
    return Code(text, accesses_memory=True)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_WARP_OPERATIONS, _warp_operation),
    **dict.fromkeys(("bar", "barrier"), _barrier),
    "elect": _elect,
    "activemask": _active_mask,
    "mbarrier": _mbarrier,
    "cp": _copy,
}

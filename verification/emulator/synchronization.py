"""Instructions by which threads wait for each other."""

from verification.cuda.ptx.syntax import UnsupportedError
from verification.emulator.operation import Handler, Operation, items_of

_WARP_OPERATIONS = {
    "shfl": ("SHUFFLE", ("up", "down", "bfly", "idx")),
    "vote": ("VOTE", ("all", "any", "uni", "ballot")),
    "match": ("MATCH", ("any", "all")),
    "redux": ("REDUX", ("add", "min", "max", "and", "or", "xor")),
}
_BLOCK_VOTES = {"popc": "t->result", "or": "t->result", "and": "t->result_flag"}


def _warp_operation(op: Operation) -> str:
    family, modes = _WARP_OPERATIONS[op.name]
    mode = op.take(*modes)
    if not (mode and op.take("sync")) or op.type[0] == "f":
        raise UnsupportedError("this form")
    mask, value = op.read(-1, "u32"), op.read(1, "pred" if op.name == "vote" else op.type)
    source = f"{op.read(2)}, {op.read(3)}" if op.name == "shfl" else "0, 0"
    waits = op.wait(f"warp_collective(t, {family}_{mode.upper()}, {mask}, {value}, {source})")
    taken = op.result("t->result", "u32" if op.name == "match" else None, "t->result_flag")
    if not op.frame.checks:
        return waits + taken
    first, *flag = items_of(op.operands[0])
    taken += op.frame.write_undefined(first, "t->undefined")
    taken += "".join(op.frame.write_undefined(each, "0") for each in flag)
    undefined = op.frame.undefined(op.operands[1])
    given = undefined if op.name == "shfl" else f"ALL_OF({undefined})"
    return f"t->undefined = {given}; {waits}{taken}"


def _elect(op: Operation) -> str:
    op.take("sync")
    waits = op.wait(f"warp_collective(t, ELECT, {op.read(1, 'u32')}, 0, 0, 0)")
    return waits + op.result("t->result", "u32", "t->result_flag")


def _active_mask(op: Operation) -> str:
    return op.wait("wait_for_active_mask(t)") + op.result("t->result")


def _barrier(op: Operation) -> str:
    level, action = op.take("warp", "cluster"), op.take("sync", "arrive", "wait", "red")
    op.ignore("aligned", "cta")
    if level == "warp":
        return op.wait(f"warp_collective(t, WARP_SYNC, {op.read(0, 'u32')}, 0, 0, 0)")
    if level == "cluster":
        op.take_semantics("release" if action == "arrive" else "acquire", "cluster")
        return op.wait("arrive_at_cluster(t)" if action == "arrive" else "wait_for_cluster(t)")
    op.take_semantics()
    votes = action == "red"
    barrier, *threads = (op.read(i, "u32") for i in range(votes, len(op.operands) - votes))
    vote = op.read(-1, "pred") if votes else "0"
    arguments = f"{barrier}, {threads[0] if threads else 0}, {vote}, {int(action != 'arrive')}"
    result = op.result(_BLOCK_VOTES[op.take(*_BLOCK_VOTES)]) if votes else ""
    return op.wait(f"arrive_at_barrier(t, {arguments})") + result


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_WARP_OPERATIONS, _warp_operation),
    **dict.fromkeys(("bar", "barrier"), _barrier),
    "elect": _elect,
    "activemask": _active_mask,
    "nanosleep": lambda op: op.wait("back_off(t, false)") if op.frame.checks else "",
}

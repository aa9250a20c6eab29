"""What each basic block asks of a multiprocessor, as far as its text tells.

The profiler counts how often each block runs. Weights say how many machine instructions ptxas
makes of one in PTX, and latencies are those that microbenchmarks find from Volta to Hopper.
"""

import functools
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from verification.cuda.ptx.flow import Block, Loop
from verification.cuda.ptx.registers import RegisterUse
from verification.cuda.ptx.syntax import Address, Instruction, Place, Register

# The first pattern that matches an opcode counts. `flop` is for each lane.
_COSTS: list[tuple[str, dict[str, float]]] = [
    (r"mov|cvta|mul\.wide", {}),
    (r"(ld|st)\.param", {"issued": 1}),
    (r"(fma|mad)\..*f16x2", {"issued": 1, "fp32": 1, "flop": 4}),
    (r"(fma|mad)\..*f64", {"issued": 1, "fp64": 1, "flop": 2}),
    (r"(fma|mad)\..*f(32|16)", {"issued": 1, "fp32": 1, "flop": 2}),
    (r"(add|sub|mul)\..*f16x2", {"issued": 1, "fp32": 1, "flop": 2}),
    (r"(add|sub|mul)\..*f64", {"issued": 1, "fp64": 1, "flop": 1}),
    (r"(add|sub|mul)\..*f(32|16)", {"issued": 1, "fp32": 1, "flop": 1}),
    (r"(div|rcp|r?sqrt)\..*f64", {"issued": 16, "fp64": 8, "special": 1, "flop": 1}),
    (r"(div|rcp|sqrt)\.r[nzmp]", {"issued": 9, "fp32": 5, "special": 1, "flop": 1}),
    (r"(div|rcp|r?sqrt|ex2|lg2|sin|cos|tanh)\..*f", {"issued": 2, "special": 1, "flop": 1}),
    (r"(div|rem)\..64", {"issued": 70, "special": 3}),
    (r"div|rem", {"issued": 14, "special": 2}),
    (r"cvt\..*f64", {"issued": 1, "special": 1, "fp64": 1}),
    (r"cvt\.r.i|cvt\..*f32\.[su]|popc|clz|bfind|brev", {"issued": 1, "special": 1}),
    (r"cvt\.[su]\d+\.[su]|shl|\w+\.pred", {"issued": 0.5}),
    (r"(mul|mad)\..*64", {"issued": 3.5}),
    (r"(add|sub|setp|selp|and|or|xor|shr|min|max)\..*[sub]64", {"issued": 1.5}),
    (r"(bar|barrier)\.(?!warp)", {"issued": 1, "barriers": 1}),
    (r"shfl|vote|match|redux", {"issued": 1, "shuffles": 1}),
    ("", {"issued": 1}),
]
_PRODUCT = re.compile(r"(?:wg?)?mma\.(?!load|store).*?m(\d+)n(\d+)k(\d+)")
# The time of a tensor core's operation, where that on 16 bits takes 1.
_TENSOR_TIMES = {r"\.f64": 16.0, r"\.tf32": 2.0, r"\.([su][48]|e4m3|e5m2)": 0.5, "": 1.0}
_ARITHMETIC_CYCLES, _SPECIAL_CYCLES, _SHARED_CYCLES, _PRODUCT_CYCLES = 4, 16, 24, 24
_LOAD = 1_000_000  # Stands for a global load's latency, which depends on the caches.
_WORD_LOAD = re.compile(r"ld\.shared(::cta)?\.[bfsu]32")


class BlockCost(NamedTuple):
    instructions: int
    cycles: int
    """What one warp needs for it, less its waits for global memory."""
    waits: int
    """For global memory. Loads that overlap make one."""
    mix: str
    """As JSON: the file, the line and the counts, for each line."""


def block_costs(blocks: Sequence[Block], use: RegisterUse) -> dict[Block, BlockCost]:
    """Within a block ptxas may reorder freely, so the longest chain of dependences counts."""
    costs, ready, now = {}, defaultdict[Register, float](float), 0.0
    made_in = defaultdict[Register, tuple[Loop, ...]](tuple)
    for block in blocks:
        lines = defaultdict[Place | None, Counter[str]](Counter)
        began = stored = fenced = now
        for each in block.instructions:
            lines[each.place].update(cost := _cost_of(each.opcode) | {"instructions": 1})
            may_alias = _is_global(each, "ld") and ".nc" not in each.opcode
            # A loop waits only once for what was loaded before it.
            awaited = (ready[x] for x in use.read[each] if {*block.loops} <= {*made_in[x]})
            start = max(stored if may_alias else 0, fenced, *awaited)
            now = max(now, start)
            stored = max(stored, start) if _is_global(each, "st") else stored
            if "barriers" in cost:
                fenced = now = now + _SHARED_CYCLES
            ready.update(dict.fromkeys(use.written[each], start + _latency(each, cost)))
            made_in.update(dict.fromkeys(use.written[each], block.loops))
        waits = round((now - began) / _LOAD)
        issued = sum(each["issued"] for each in lines.values())
        cycles = math.ceil(max(now - began - waits * _LOAD + _ARITHMETIC_CYCLES, issued))
        mix = [[*(place or ("", 0)), counts] for place, counts in lines.items()]
        now += _ARITHMETIC_CYCLES
        costs[block] = BlockCost(len(block.instructions), cycles, waits, json.dumps(mix))
    return costs


def adjacent_shared_loads(block: Block) -> Iterator[tuple[Instruction, Instruction]]:
    """Each load of a shared word, with that of the next word. ptxas may merge such loads."""
    runs = defaultdict[object, dict[int, Instruction]](dict)
    writes = 0
    for each in block.instructions:
        writes += each.name in ("bar", "barrier", "call") or each.opcode.startswith("st.shared")
        address = (each.operands or (None,))[-1]
        if _WORD_LOAD.fullmatch(each.opcode) and isinstance(address, Address):
            runs[writes, address.base, each.guard][address.offset] = each
    for loads in runs.values():
        pairs = pairwise(sorted(loads))
        yield from ((loads[first], loads[second]) for first, second in pairs if second == first + 4)


@functools.cache
def _cost_of(opcode: str) -> dict[str, float]:
    if shape := _PRODUCT.match(opcode):
        flop = 2 * math.prod(map(int, shape.groups())) / (4 if opcode.startswith("wg") else 1)
        time = next(time for kind, time in _TENSOR_TIMES.items() if re.search(kind, opcode))
        return {"issued": 1, "products": 1, "tensor_flop": flop, "tensor_work": flop * time}
    return next(cost for pattern, cost in _COSTS if re.match(pattern, opcode))


def _is_global(instruction: Instruction, *names: str) -> bool:
    is_near = re.search(r"\.(shared|param|const|local)", instruction.opcode)
    return instruction.opcode.startswith(tuple(f"{each}." for each in names)) and not is_near


def _latency(instruction: Instruction, cost: dict[str, float]) -> float:
    if _is_global(instruction, "ld", "ldu", "atom", "wmma.load"):
        return _LOAD
    if "shuffles" in cost or re.match(r"(ld|atom).*(shared|local)", instruction.opcode):
        return _SHARED_CYCLES
    if "products" in cost:
        return _PRODUCT_CYCLES
    chained = cost.get("issued", 0) + cost.get("fp64", 0)
    return _ARITHMETIC_CYCLES * chained + _SPECIAL_CYCLES * cost.get("special", 0)

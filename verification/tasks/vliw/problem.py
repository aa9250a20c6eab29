"""The interface that solution files import as `problem`, and users as `kernelforge.problem`.

Names and signatures are the challenge's, since programs depend on them. The verifier never reads
this module's copies of the constants, so changing them changes no verdict.
"""

import random
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from verification.tasks.vliw import isa, shape
from verification.tasks.vliw.machine import BASE_ADDR_TID, Core, CoreState, DebugInfo, Machine

__all__ = [
    "BASE_ADDR_TID",
    "HASH_STAGES",
    "N_CORES",
    "SCRATCH_SIZE",
    "SLOT_LIMITS",
    "VLEN",
    "Core",
    "CoreState",
    "DebugInfo",
    "Engine",
    "Input",
    "Instruction",
    "Machine",
    "Tree",
    "build_mem_image",
    "cdiv",
    "myhash",
    "myhash_traced",
    "reference_kernel",
    "reference_kernel2",
]

SLOT_LIMITS = dict(isa.SLOT_LIMITS)
VLEN = isa.VLEN
N_CORES = 1
SCRATCH_SIZE = isa.SCRATCH_SIZE
HASH_STAGES = list(shape.HASH_STAGES)

Engine = Literal["alu", "valu", "load", "store", "flow", "debug"]
Instruction = dict[Engine, list[tuple[Any, ...]]]


@dataclass
class Tree:
    height: int
    values: list[int]

    @staticmethod
    def generate(height: int) -> "Tree":
        return Tree(height, _random_words(2 ** (height + 1) - 1))


@dataclass
class Input:
    indices: list[int]
    values: list[int]
    rounds: int

    @staticmethod
    def generate(forest: Tree, batch_size: int, rounds: int) -> "Input":
        return Input([0] * batch_size, _random_words(batch_size), rounds)


def _random_words(count: int) -> list[int]:
    return [random.randint(0, shape.LARGEST_INPUT) for _ in range(count)]


def cdiv(a: int, b: int) -> int:
    return (a + b - 1) // b


def myhash(a: int) -> int:
    return myhash_traced(a, {}, 0, 0)


def myhash_traced(a: int, trace: dict[Hashable, int], round: int, batch_i: int) -> int:
    for stage, (mix, constant, combine, shift, count) in enumerate(HASH_STAGES):
        a = isa.arithmetic(
            combine, isa.arithmetic(mix, a, constant), isa.arithmetic(shift, a, count)
        )
        trace[round, batch_i, "hash_stage", stage] = a
    return a


def build_mem_image(t: Tree, inp: Input) -> list[int]:
    header = shape.header_words(inp.rounds, len(t.values), len(inp.indices), t.height)
    return [*header, *t.values, *inp.indices, *inp.values]


def reference_kernel(t: Tree, inp: Input) -> None:
    """Walk the tree, updating `inp` in place."""
    for _ in range(inp.rounds):
        for item, index in enumerate(inp.indices):
            value = inp.values[item] = myhash(inp.values[item] ^ t.values[index])
            child = 2 * index + 1 + value % 2
            inp.indices[item] = child if child < len(t.values) else 0


def reference_kernel2(
    mem: list[int], trace: dict[Hashable, int] | None = None
) -> Iterator[list[int]]:
    """Yield the memory image, walk the tree in it while filling `trace`, and yield it again."""
    trace = {} if trace is None else trace
    rounds, nodes, batch, _, tree, indices, values = mem[: shape.HEADER_WORDS]
    yield mem
    for round_number in range(rounds):
        for item in range(batch):
            index, value = mem[indices + item], mem[values + item]
            node = mem[tree + index]
            hashed = myhash_traced(value ^ node, trace, round_number, item)
            child = 2 * index + 1 + hashed % 2
            wrapped = child if child < nodes else 0
            mem[indices + item], mem[values + item] = wrapped, hashed
            seen = {
                "idx": index,
                "val": value,
                "node_val": node,
                "hashed_val": hashed,
                "next_idx": child,
                "wrapped_idx": wrapped,
            }
            trace.update({(round_number, item, name): word for name, word in seen.items()})
    yield mem

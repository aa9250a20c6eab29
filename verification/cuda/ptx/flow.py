"""A function's basic blocks and loops, in an order in which a divergent warp comes together."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import networkx as nx

from verification.cuda.ptx.syntax import Function, Instruction, Label, Register, leaves

_BRANCHES = ("bra", "brx")
_ENDS = ("ret", "exit", "trap")
# All that these do is to compute their first operand from the others.
_PURE = frozenset(
    """abs add and bfe bfi bfind brev clz cvt cvta div fma lop3 mad max min mov mul neg not or
    popc prmt rem selp set setp shf shl shr sub xor""".split()  # noqa: SIM905
)


@dataclass(eq=False)
class Block:
    number: int
    instructions: list[Instruction] = field(default_factory=list)
    following: "Block | None" = None
    """Where it goes on if it does not branch."""
    successors: list["Block"] = field(default_factory=list)
    loops: tuple["Loop", ...] = ()
    """The loops that it is in, outermost first."""


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: list[Block]


@dataclass(frozen=True)
class Flow:
    order: list[Block | Loop]
    """Each block comes before those that it leads to. A `Loop` stands at its own end."""
    block_at: dict[Label, Block]


def flow_of(function: Function) -> Flow:
    blocks, block_at = [Block(0)], dict[Label, Block]()
    for item in function.body:
        if isinstance(item, Label):
            blocks.append(block_at.setdefault(item, Block(len(blocks))))
        else:
            blocks[-1].instructions.append(item)
            if item.name in _BRANCHES + _ENDS:
                blocks.append(Block(len(blocks)))
    blocks.append(Block(len(blocks), [Instruction("ret", (), None, None)]))

    graph: nx.DiGraph[Block] = nx.DiGraph()
    for block, after in pairwise(blocks):
        last = block.instructions[-1] if block.instructions else None
        if last and last.name in _BRANCHES:
            targets = (leaf for operand in last.operands or () for leaf in leaves(operand))
            block.successors += (block_at[each] for each in targets if isinstance(each, Label))
        if not last or last.guard or last.name not in _BRANCHES + _ENDS:
            block.following = after
            block.successors.append(after)
        graph.add_node(block)
        graph.add_edges_from((block, each) for each in block.successors)
    reached = list(nx.dfs_preorder_nodes(graph, blocks[0]))
    return Flow(list(_ordered(graph, reached)), block_at)


def _ordered(graph: "nx.DiGraph[Block]", blocks: list[Block]) -> Iterator[Block | Loop]:
    """`blocks` come in depth-first order, so the first of a loop is one by which it is entered."""
    parts = nx.condensation(graph.subgraph(blocks))
    members: dict[int, list[Block]] = {part: [] for part in parts}
    for block in blocks:
        members[parts.graph["mapping"][block]].append(block)
    for part in nx.lexicographical_topological_sort(parts, lambda each: members[each][0].number):
        first, *rest = members[part]
        yield first
        if rest or graph.has_edge(first, first):
            loop = Loop(first, members[part])
            for block in loop.blocks:
                block.loops += (loop,)
            yield from _ordered(graph, rest)
            yield loop


def steering_registers(loop: Loop) -> list[Register]:
    """What an iteration hands to the next that can affect where it goes or what it touches.

    A counter that is only read after the loop is not among them.
    """
    needed: dict[Block, set[Register]] = {block: set() for block in loop.blocks}
    effects = {block: [_effect(each) for each in block.instructions] for block in loop.blocks}
    changed = True
    while changed:
        changed = False
        for block in reversed(loop.blocks):
            live = set[Register]().union(*(needed.get(each, ()) for each in block.successors))
            for written, read, is_pure, is_sure in reversed(effects[block]):
                matters = not is_pure or not live.isdisjoint(written)
                live.difference_update(written if is_sure else ())
                live.update(read if matters else ())
            changed |= live != needed[block]
            needed[block] = live
    written_in_loop = (each for block in loop.blocks for e in effects[block] for each in e[0])
    return [each for each in dict.fromkeys(written_in_loop) if each in needed[loop.header]]


def _effect(instruction: Instruction) -> tuple[list[Register], list[Register], bool, bool]:
    """What it may write and read; whether that is all it does; and whether it surely writes."""
    first, *others = instruction.operands or (None,)
    is_pure = instruction.name in _PURE and ".cc" not in instruction.opcode
    writes_first = is_pure or instruction.name in ("ld", "atom", "shfl", "vote", "redux", "match")
    # Where we cannot tell, the first operand counts as both, which errs on the safe side.
    sources = [*others, instruction.guard, None if writes_first else first]
    read = [each for operand in sources for each in leaves(operand) if isinstance(each, Register)]
    written = [each for each in leaves(first) if isinstance(each, Register)]
    return written, read, is_pure, writes_first and not instruction.guard

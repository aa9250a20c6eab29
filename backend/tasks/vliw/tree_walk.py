"""The `vliw` task's workload, written once as the plain algorithm."""

from backend.tasks.vliw.compiler.ir import Kernel, Range, Region
from backend.tasks.vliw.compiler.writer import KernelWriter, Word
from verification.tasks.vliw.shape import HASH_STAGES, HEADER_WORDS, LARGEST_INPUT, Shape

_NODE_COUNT = 1


def declared_facts(shape: Shape, *, with_indices: bool = False) -> tuple[Region, ...]:
    """The header, the tree, the indices and the values. Only results are looked at afterwards."""
    inputs, batch = Range(0, LARGEST_INPUT), shape.batch
    return (
        Region("header", 0, HEADER_WORDS, contents=shape.header, expendable=True),
        Region("tree", shape.tree.start, shape.nodes, inputs, expendable=True),
        Region(
            "indices",
            shape.indices.start,
            batch,
            Range(0, 0),
            writable=True,
            is_result=with_indices,
        ),
        Region("values", shape.values.start, batch, inputs, writable=True, is_result=True),
    )


def tree_walk(shape: Shape, *, with_indices: bool = False) -> Kernel:
    header, tree, indices, values = declared_facts(shape, with_indices=with_indices)
    code = KernelWriter(items=shape.batch)
    nodes = code.load(header, _NODE_COUNT)
    for _ in range(shape.rounds):
        index = code.load(indices, code.item)
        value = _hash(code, code.load(values, code.item) ^ code.load(tree, index))
        child = index * 2 + code.select((value % 2).equals(0), 1, 2)
        code.store(indices, code.select(child < nodes, child, 0))
        code.store(values, value)
    return code.kernel()


def _hash(code: KernelWriter, word: Word) -> Word:
    for mix, constant, combine, shift, count in HASH_STAGES:
        word = code.apply(combine, code.apply(mix, word, constant), code.apply(shift, word, count))
    return word

"""What a language model is told about the `vliw` task, and about its own programs."""

import re
from collections import defaultdict
from collections.abc import Iterator

from backend.tasks.kit import Prompter
from backend.tasks.languages import PYTHON_DEFINITION, Language, trim_python
from backend.tasks.vliw.findings import findings
from verification.core.candidate import Candidate
from verification.core.verdict import Verdict
from verification.tasks.vliw.isa import (
    BINARY_EFFECTS,
    ENGINES,
    OPERATIONS,
    SCRATCH_SIZE,
    SLOT_LIMITS,
    VLEN,
    Effect,
    Operation,
)
from verification.tasks.vliw.shape import HASH_STAGES, HEADER_WORDS
from verification.tasks.vliw.task import VliwTask, starters

# `{i}` marks what moves with the lane in a vector operation.
_MEANINGS = {
    **dict.fromkeys(BINARY_EFFECTS.values(), "S[dest{i}] = S[a{i}] op S[b{i}]"),
    Effect.MULTIPLY_ADD: "S[dest{i}] = S[a{i}] * S[b{i}] + S[c{i}]",
    Effect.BROADCAST: "S[dest{i}] = S[a]",
    Effect.SELECT: "S[dest{i}] = S[a{i}] if S[condition{i}] else S[b{i}]",
    Effect.ADD_IMMEDIATE: "S[dest] = S[a] + value",
    Effect.CONSTANT: "S[dest] = value",
    Effect.CORE_ID: "S[dest] = 0",
    Effect.LOAD: "S[dest{i}{offset}] = M[S[pointer{offset}]{i}]",
    Effect.STORE: "M[S[pointer]{i}] = S[a{i}]",
    Effect.JUMP: "go to bundle number target",
    Effect.JUMP_IF: "if S[condition], go to bundle number target",
    Effect.JUMP_IF_RELATIVE: "if S[condition], go offset bundles past the next",
    Effect.JUMP_INDIRECT: "go to bundle number S[a]",
    Effect.HALT: "stop",
    Effect.PAUSE: "nothing",
    Effect.TRACE: "nothing that counts",
}

_PROMPT = """\
Make this kernel run in as few cycles as possible on a simulated VLIW machine.{goal}

## The workload
```python
def hash(a):  # All arithmetic wraps to 32 unsigned bits.
{stages}
    return a

for item in range({shape.batch}):
    index = 0
    for _ in range({shape.rounds}):
        values[item] = hash(values[item] ^ tree[index])
        index = 2 * index + 1 + values[item] % 2
        if index >= {shape.nodes}:
            index = 0
```
The tree has height {shape.height}. In memory M, it starts at address {header} and the values at \
{values}. {checked}, on hundreds of fresh random inputs.

## The machine
A program is a list of bundles. A bundle is a dict from engine to a list of slots, and takes one \
cycle. Its slots all read the state from before it. Scratch S has {scratch} words, zero at first. \
`value`, `offset` and `target` are literals, and all other operands are scratch addresses. In a \
vector operation, i runs from 0 to {last_lane}. There are no operations but these:

{operations}

## The file
Write Python that defines `class OptimizedKernelBuilder(KernelBuilder)` with \
`build_kernel(self, forest_height, n_nodes, batch_size, rounds)`, which fills `self.instrs` with \
bundles. `KernelBuilder`, `HASH_STAGES`, `VLEN` and `SLOT_LIMITS` are predefined. You inherit \
`alloc_scratch(name=None, length=1)`, which returns an address; `add(engine, slot)`, which appends \
a bundle of one slot; and `scratch_const(value)`, which loads a constant once and returns its \
address.
"""


_BUILDER = """\
class OptimizedKernelBuilder(KernelBuilder):
    def build_kernel(self, forest_height, n_nodes, batch_size, rounds):
"""
_FORMAT_EXAMPLES = tuple(
    _BUILDER + "".join(f"        {line}\n" for line in body)
    for body in (
        [
            "a, b = self.alloc_scratch(), self.alloc_scratch()",
            'self.instrs.append({"load": [("const", a, 2), ("const", b, 3)]})',
            'self.instrs.append({"alu": [("*", a, a, b)]})',
        ],
        [
            "vector = self.alloc_scratch(length=VLEN)",
            'self.add("valu", ("vbroadcast", vector, self.scratch_const(5)))',
            'self.add("valu", ("+", vector, vector, vector))',
        ],
        [
            "word = self.alloc_scratch()",
            "for address in range(4):",
            '    self.add("load", ("load", word, self.scratch_const(address)))',
        ],
        [
            "left, one = self.scratch_const(3), self.scratch_const(1)",
            "top = len(self.instrs)",
            'self.add("alu", ("-", left, left, one))',
            'self.add("flow", ("cond_jump", left, top))',
        ],
    )
)

_LANGUAGE = Language(
    "python", re.compile(r"^\s*class \w*KernelBuilder\b", re.M), trim_python, PYTHON_DEFINITION
)


def prompter_for(task: VliwTask) -> Prompter:
    shape, target = task.options.shape, task.objective.target
    stages = (
        f"    a = (a {mix} {word:#x}) {join} (a {shift} {by})"
        for mix, word, join, shift, by in HASH_STAGES
    )
    statement = _PROMPT.format(
        goal=f" The target is {target:,} cycles." if target else "",
        stages="\n".join(stages),
        shape=shape,
        header=HEADER_WORDS,
        values=shape.values.start,
        checked=f"They and the final indices, at {shape.indices.start}, are checked"
        if task.options.with_indices
        else "Only the final values are checked",
        scratch=SCRATCH_SIZE,
        last_lane=VLEN - 1,
        operations="\n".join(line for engine in ENGINES for line in _describe(engine)),
    )
    example = starters()["Scalar loop (snippet)"]
    return Prompter(statement, _LANGUAGE, example, _FORMAT_EXAMPLES, _explain)


def _explain(_: Candidate, verdict: Verdict) -> Iterator[str]:
    if verdict.correct:
        metrics = verdict.metrics
        use = ", ".join(f"{engine} {share:.0%}" for engine, share in metrics["slot_use"].items())
        scratch = f"{metrics['scratch_words']:,} of {SCRATCH_SIZE:,} scratch words"
        yield f"{metrics['cycles']:,} cycles. Slots filled: {use}. It uses {scratch}."
        yield from findings(metrics)


def _describe(engine: str) -> Iterator[str]:
    yield f"{engine}, at most {SLOT_LIMITS[engine]} a bundle:"
    alike = defaultdict(list)
    for operation in OPERATIONS:
        if operation.engine == engine:
            alike[operation.operands, _meaning(operation)].append(operation.name)
    for (operands, meaning), names in alike.items():
        slot = ", ".join([repr(names[0]) if len(names) == 1 else "op", *operands.split()])
        choices = f", for op in {' '.join(map(repr, names))}" if len(names) > 1 else ""
        yield f"  ({slot}{'' if operands else ','}): {meaning}{choices}"


def _meaning(operation: Operation) -> str:
    offset = "+offset" if "offset" in operation.operands else ""
    return _MEANINGS[operation.effect].format(i="+i" if operation.lanes > 1 else "", offset=offset)

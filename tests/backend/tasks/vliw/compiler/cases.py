"""Random plans and kernels, and the plain interpreter that says what a kernel means."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from backend.tasks.vliw.compiler.ir import Range, Region
from backend.tasks.vliw.compiler.pipeline import compile_kernel
from backend.tasks.vliw.compiler.plan import Plan
from backend.tasks.vliw.compiler.writer import KernelWriter
from verification.tasks.vliw.decode import decode
from verification.tasks.vliw.isa import BINARY_EFFECTS, WORD_MASK, arithmetic
from verification.tasks.vliw.simulator import simulate

SWITCHES = [name for name, field in Plan.model_fields.items() if field.annotation is bool]
ALL_ON = dict.fromkeys(SWITCHES, True)

plans = st.builds(
    Plan,
    **{name: st.sampled_from([True, True, False]) for name in SWITCHES},
    select_span=st.just(0) | st.integers(0, 16),
    load_reserve=st.sampled_from([0, 50, 90]),
    flow_reserve=st.sampled_from([0, 50, 90]),
    refinements=st.integers(0, 3),
    seed=st.integers(0, 9),
    groups_in_flight=st.integers(1, 40),
    stagger=st.integers(0, 30),
    gather_weight=st.integers(1, 16),
)


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


def run(kernel, plan, memory):
    image = np.array(memory, np.uint32)[:, None]
    final, (usage,) = simulate(decode(compile_kernel(kernel, plan)), image, 10**7)
    return final[:, 0].tolist(), usage


def interpret(kernel, memory):
    memory = list(memory)
    for item in range(kernel.items):
        words = {}
        for node in kernel.body:
            match node.op, [words[arg] for arg in node.args]:
                case "const", _:
                    words[node] = node.constant
                case "item", _:
                    words[node] = item
                case "load", [address]:
                    words[node] = memory[address]
                case "store", [address, word]:
                    memory[address] = word
                case "select", [condition, when_true, when_false]:
                    words[node] = when_true if condition else when_false
                case op, [x, y]:
                    words[node] = arithmetic(op, x, y)
    return memory


@st.composite
def kernels(draw):
    items = draw(st.integers(1, 27))
    words = st.sampled_from([0, 1, 2, 3, 7, 8, 31, 32, 33, 2**31, WORD_MASK]) | st.integers(
        0, WORD_MASK
    )
    known = Region("known", 0, 5, contents=draw(st.lists(words, min_size=5, max_size=5)))
    table = Region("table", 5, 40, Range(3, 200))
    spare = Region("spare", 45, items, Range(0, 1), writable=True)
    result = Region("result", 45 + items, items, writable=True, is_result=True)
    code = KernelWriter(items)
    pool = [
        code.item,
        code.load(known, 2),
        code.load(spare, code.item),
        code.load(result, code.item),
    ]

    def recent():
        return pool[-draw(st.integers(1, min(6, len(pool))))]

    def operand():
        return recent() if draw(st.booleans()) else draw(words)

    kinds = [
        *BINARY_EFFECTS,
        *"++-*",
        "<<",
        "select",
        "select",
        "gather",
        "gather",
        "stream",
        "store",
    ]
    for kind in draw(st.lists(st.sampled_from(kinds), min_size=4, max_size=30)):
        if kind == "select":
            pool.append(code.select(recent(), operand(), operand()))
        elif kind == "gather":
            region = draw(st.sampled_from([known, table]))
            span = draw(st.integers(1, min(region.length, 12)))
            pool.append(
                code.load(region, recent() % span + draw(st.integers(0, region.length - span)))
            )
        elif kind == "stream":
            pool.append(code.load(table, code.item + draw(st.integers(0, 13))))
        elif kind == "store":
            region = draw(st.sampled_from([spare, result]))
            code.store(region, operand())
            pool.append(code.load(region, code.item))
        elif kind in ("//", "cdiv", "%"):
            pool.append(
                code.apply(
                    kind, operand(), recent() | 1 if draw(st.booleans()) else draw(words) or 1
                )
            )
        else:
            pool.append(code.apply(kind, operand(), operand()))
    total = pool[0]
    for word in pool[1:]:
        total = (total * 31) ^ word
    code.store(result, total)

    random = np.random.default_rng(draw(st.integers(0, 99)))
    inputs = [
        random.integers(3, 201, 40),
        random.integers(0, 2, items),
        random.integers(0, 2**32, items),
    ]
    return code.kernel(), [*known.contents, *np.concatenate(inputs).tolist()]


@st.composite
def walks(draw):
    """Lookups in tables of their own, at addresses that grow bit by bit, with constants to move."""
    random = np.random.default_rng(draw(st.integers(0, 999)))
    items, expendable = draw(st.sampled_from([8, 19, 64, 130])), draw(st.booleans())
    tables = [
        Region(name, start, 300, expendable=expendable) for name, start in (("a", 0), ("b", 300))
    ]
    spare = Region("spare", 600, items, writable=True)
    result = Region("result", 600 + items, items, writable=True, is_result=True)
    code = KernelWriter(items)
    word = code.load(result, code.item)
    code.store(spare, word)
    mask, index = draw(st.sampled_from([0, 1, 0x9E3779B8, 0x85EBCA6B])), None
    for _ in range(draw(st.integers(1, 2))):
        for depth in range(draw(st.integers(1, 6))):
            bit = draw(st.sampled_from([word & 1, word % 2, word >> 31, word < 2**31]))
            step = draw(st.sampled_from([bit, bit ^ 1, code.select(bit.equals(0), 1, 2)]))
            index = index * 2 + step if depth else step
            table, start = draw(st.sampled_from(tables)), draw(st.integers(0, 170))
            found = code.load(table, index + start)
            mixed = code.apply(draw(st.sampled_from("^^^+")), word, found)
            mixed = code.select(found, mixed, 7) if draw(st.integers(0, 5)) == 5 else mixed
            word = ((mixed * 33) ^ mask) ^ (mixed >> 7)
    code.store(result, draw(st.sampled_from([word, word, word ^ index, index])))
    return code.kernel(), random.integers(0, 2**32, 600 + 2 * items).tolist()

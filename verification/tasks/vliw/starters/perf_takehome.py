"""The scalar baseline: one operation a cycle, with every round and item unrolled."""

import random

import problem
from problem import HASH_STAGES, SCRATCH_SIZE, DebugInfo

BASELINE = 147_734
Slot = tuple[object, ...]
HEADER = ("rounds", "n_nodes", "batch_size", "height", "tree", "indices", "values")


class KernelBuilder:
    def build_kernel(self, forest_height: int, n_nodes: int, batch_size: int, rounds: int) -> None:
        tmp1, tmp2, step = (self.alloc_scratch(name) for name in ("tmp1", "tmp2", "step"))
        header = {name: self.alloc_scratch(name) for name in HEADER}
        for place, name in enumerate(HEADER):
            self.add("load", ("const", tmp1, place))
            self.add("load", ("load", header[name], tmp1))
        zero, one, two = (self.scratch_const(number) for number in (0, 1, 2))
        self.add("flow", ("pause",))
        self.add("debug", ("comment", "the walk begins"))

        index, value, node, address = (
            self.alloc_scratch(name) for name in ("index", "value", "node", "address")
        )
        body: list[tuple[str, Slot]] = []
        for r in range(rounds):
            for i in range(batch_size):
                item = self.scratch_const(i)
                body += [
                    ("alu", ("+", address, header["indices"], item)),
                    ("load", ("load", index, address)),
                    ("debug", ("compare", index, (r, i, "idx"))),
                    ("alu", ("+", address, header["values"], item)),
                    ("load", ("load", value, address)),
                    ("debug", ("compare", value, (r, i, "val"))),
                    ("alu", ("+", address, header["tree"], index)),
                    ("load", ("load", node, address)),
                    ("debug", ("compare", node, (r, i, "node_val"))),
                    ("alu", ("^", value, value, node)),
                    *self.build_hash(value, tmp1, tmp2, r, i),
                    ("debug", ("compare", value, (r, i, "hashed_val"))),
                    # An even value goes to the left child, an odd one to the right.
                    ("alu", ("%", tmp1, value, two)),
                    ("alu", ("==", tmp1, tmp1, zero)),
                    ("flow", ("select", step, tmp1, one, two)),
                    ("alu", ("*", index, index, two)),
                    ("alu", ("+", index, index, step)),
                    ("debug", ("compare", index, (r, i, "next_idx"))),
                    # Past the leaves, the walk starts again at the root.
                    ("alu", ("<", tmp1, index, header["n_nodes"])),
                    ("flow", ("select", index, tmp1, index, zero)),
                    ("debug", ("compare", index, (r, i, "wrapped_idx"))),
                    ("alu", ("+", address, header["indices"], item)),
                    ("store", ("store", address, index)),
                    ("alu", ("+", address, header["values"], item)),
                    ("store", ("store", address, value)),
                ]
        self.instrs += self.build(body)
        self.add("flow", ("pause",))

    def build_hash(
        self, val_hash_addr: int, tmp1: int, tmp2: int, round: int, i: int
    ) -> list[tuple[str, Slot]]:
        """The slots that hash one word in place."""
        slots: list[tuple[str, Slot]] = []
        for stage, (mix, constant, combine, shift, count) in enumerate(HASH_STAGES):
            slots += [
                ("alu", (mix, tmp1, val_hash_addr, self.scratch_const(constant))),
                ("alu", (shift, tmp2, val_hash_addr, self.scratch_const(count))),
                ("alu", (combine, val_hash_addr, tmp1, tmp2)),
                ("debug", ("compare", val_hash_addr, (round, i, "hash_stage", stage))),
            ]
        return slots

    def __init__(self) -> None:
        self.instrs: list[dict[str, list[Slot]]] = []
        self.scratch: dict[str, int] = {}
        self.scratch_debug: dict[int, tuple[str, int]] = {}
        self.scratch_ptr = 0
        self.const_map: dict[int, int] = {}

    def add(self, engine: str, slot: Slot) -> None:
        self.instrs.append({engine: [slot]})

    def build(
        self, slots: list[tuple[str, Slot]], vliw: bool = False
    ) -> list[dict[str, list[Slot]]]:
        """A bundle for each slot."""
        return [{engine: [slot]} for engine, slot in slots]

    def alloc_scratch(self, name: str | None = None, length: int = 1) -> int:
        start, self.scratch_ptr = self.scratch_ptr, self.scratch_ptr + length
        assert self.scratch_ptr <= SCRATCH_SIZE, f"scratch has only {SCRATCH_SIZE} words"
        if name is not None:
            self.scratch[name], self.scratch_debug[start] = start, (name, length)
        return start

    def scratch_const(self, val: int, name: str | None = None) -> int:
        """The address of a word that holds `val`, loaded when it is first asked for."""
        if val not in self.const_map:
            self.const_map[val] = self.alloc_scratch(name)
            self.add("load", ("const", self.const_map[val], val))
        return self.const_map[val]

    def debug_info(self) -> DebugInfo:
        return DebugInfo(scratch_map=self.scratch_debug)


def do_kernel_test(
    forest_height: int,
    rounds: int,
    batch_size: int,
    seed: int = 123,
    trace: bool = False,
    prints: bool = False,
) -> int:
    """Run on one input with the debug comparisons on, and return the cycle count."""
    random.seed(seed)
    tree = problem.Tree.generate(forest_height)
    memory = problem.build_mem_image(tree, problem.Input.generate(tree, batch_size, rounds))
    builder = KernelBuilder()
    builder.build_kernel(forest_height, len(tree.values), batch_size, rounds)
    machine = problem.Machine(memory, builder.instrs, builder.debug_info(), trace=trace)
    machine.prints = prints
    for expected in problem.reference_kernel2(memory, machine.value_trace):
        machine.run()
        assert machine.mem[-batch_size:] == expected[-batch_size:], "the values are wrong"
    return int(machine.cycle)

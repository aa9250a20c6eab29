# A snippet: KernelBuilder, HASH_STAGES, VLEN and SLOT_LIMITS are predefined.
class OptimizedKernelBuilder(KernelBuilder):
    """The same scalar walk as a loop with jumps. Most slots of every bundle are still idle."""

    def build_kernel(self, forest_height: int, n_nodes: int, batch_size: int, rounds: int) -> None:
        const = self.scratch_const
        zero, one, tree, nodes = const(0), const(1), const(7), const(n_nodes)
        end = const(7 + n_nodes + 2 * batch_size)
        pointer, left, index, value, a, b = (self.alloc_scratch() for _ in range(6))
        # Built before the loop starts, so that its constants are loaded only once.
        hashing = self.build(self.build_hash(value, a, b, 0, 0))
        self.add("load", ("const", pointer, 7 + n_nodes + batch_size))

        next_item = len(self.instrs)
        self.add("load", ("load", value, pointer))
        self.add("load", ("const", index, 0))
        self.add("load", ("const", left, rounds))

        next_round = len(self.instrs)
        self.add("alu", ("+", a, tree, index))
        self.add("load", ("load", a, a))
        self.add("alu", ("^", value, value, a))
        self.instrs += [bundle for bundle in hashing if "debug" not in bundle]
        self.add("alu", ("&", a, value, one))
        self.add("alu", ("<<", index, index, one))
        self.add("alu", ("+", index, index, one))
        self.add("alu", ("+", index, index, a))
        self.add("alu", ("<", a, index, nodes))
        self.add("flow", ("select", index, a, index, zero))
        self.add("alu", ("-", left, left, one))
        self.add("flow", ("cond_jump", left, next_round))

        self.add("store", ("store", pointer, value))
        self.add("alu", ("+", pointer, pointer, one))
        self.add("alu", ("<", a, pointer, end))
        self.add("flow", ("cond_jump", a, next_item))

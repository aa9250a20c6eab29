"""From a kernel and a plan to a program."""

from backend.compiler.emit import emit
from backend.compiler.ir import Kernel
from backend.compiler.lower import lower
from backend.compiler.passes.forwarding import keep_in_scratch
from backend.compiler.passes.lookups import gathers_to_selects
from backend.compiler.passes.ranges import fold_by_ranges
from backend.compiler.passes.strength import reduce_strength
from backend.compiler.plan import Plan
from backend.compiler.schedule import one_slot_a_cycle, schedule
from verification.vliw.isa import Program


def compile_kernel(kernel: Kernel, plan: Plan) -> Program:
    ops = lower(optimize(kernel, plan), vectorize=plan.vectorize)
    return emit(schedule(ops, plan) if plan.schedule else one_slot_a_cycle(ops))


def optimize(kernel: Kernel, plan: Plan) -> Kernel:
    if plan.keep_in_scratch:
        kernel = keep_in_scratch(kernel)
    if plan.range_analysis:
        kernel = gathers_to_selects(fold_by_ranges(kernel), plan.select_span)
    if plan.strength_reduction:
        kernel = reduce_strength(kernel)
    if plan.range_analysis:
        kernel = fold_by_ranges(kernel)  # The rewrites above leave masks that change nothing.
    return kernel

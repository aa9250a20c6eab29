"""From a kernel and a plan to a program."""

from functools import partial

from backend.tasks.vliw.compiler.constants import derive_constants
from backend.tasks.vliw.compiler.emit import emit
from backend.tasks.vliw.compiler.ir import Kernel
from backend.tasks.vliw.compiler.lower import lower_versions
from backend.tasks.vliw.compiler.ops import Op
from backend.tasks.vliw.compiler.passes.algebra import move_constants
from backend.tasks.vliw.compiler.passes.forwarding import keep_in_scratch
from backend.tasks.vliw.compiler.passes.ranges import fold_by_ranges, gathers_to_selects
from backend.tasks.vliw.compiler.passes.strength import reduce_strength
from backend.tasks.vliw.compiler.plan import Plan
from backend.tasks.vliw.compiler.schedule import one_slot_a_cycle, schedule
from verification.tasks.vliw.isa import Program

_NEED_REPACKING = ("prepare_tables", "pair_lookups", "derive_constants")


def compile_kernel(kernel: Kernel, plan: Plan) -> Program:
    kernel = optimize(kernel, plan)
    if plan.schedule and plan.repack:
        # Imported here, like the solvers below, so that pages load none of Numba, SciPy and Z3.
        from backend.tasks.vliw.compiler.packing.schedules import dataflow_of
        from backend.tasks.vliw.compiler.packing.search import pack

        if (program := pack(dataflow_of(select_operations(kernel, plan)), plan)) is not None:
            return program
    # Shared values hold their scratch to the end here, and those that fill tables would use it up.
    plan = plan.model_copy(update=dict.fromkeys(_NEED_REPACKING, False))
    ops = select_operations(kernel, plan)
    return emit(schedule(ops, plan) if plan.schedule else one_slot_a_cycle(ops))


def optimize(kernel: Kernel, plan: Plan) -> Kernel:
    if plan.keep_in_scratch:
        kernel = keep_in_scratch(kernel)
    if plan.range_analysis:
        kernel = gathers_to_selects(fold_by_ranges(kernel), plan.select_span)
    kernel = _simplify(kernel, plan)
    if plan.rewrites:
        from backend.tasks.vliw.compiler.passes.rewrites import apply_rewrites

        # A rewrite may leave a constant behind, for these passes to fold into the next operation.
        kernel = _simplify(apply_rewrites(kernel, plan.rewrites), plan)
    return kernel


def _simplify(kernel: Kernel, plan: Plan) -> Kernel:
    if plan.algebra:
        finish = partial(_reduce, plan=plan)
        kernel = move_constants(kernel, finish, masks_are_free=_balances(plan))
    return _reduce(kernel, plan)


def select_operations(kernel: Kernel, plan: Plan) -> list[Op]:
    versions = [kernel]
    if _balances(plan):
        from backend.tasks.vliw.compiler.lookups.choose import choose_lookups

        versions = choose_lookups(kernel, plan)
    ops = lower_versions(versions, vectorize=plan.vectorize, share_loads=_balances(plan))
    return derive_constants(ops) if plan.derive_constants else ops


def _reduce(kernel: Kernel, plan: Plan) -> Kernel:
    if plan.strength_reduction:
        kernel = reduce_strength(kernel)
    if plan.range_analysis:
        kernel = fold_by_ranges(kernel)  # The rewrites above leave masks that change nothing.
    return kernel


def _balances(plan: Plan) -> bool:
    return plan.vectorize and plan.balance_lookups

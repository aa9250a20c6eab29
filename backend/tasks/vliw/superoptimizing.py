"""Runs the superoptimizer on the task's kernel, for the search."""

from backend.tasks.kit import Superoptimized
from backend.tasks.vliw.compiler.plan import Plan
from backend.tasks.vliw.plans import VliwPlans
from backend.tasks.vliw.tree_walk import tree_walk
from verification.core.candidate import Candidate
from verification.tasks.vliw.options import VliwOptions


def superoptimize_plan(options: VliwOptions, given: Candidate) -> Superoptimized:
    # Imported here, so that pages do not load Z3.
    from backend.tasks.vliw.compiler.superoptimizer.search import superoptimize

    plan = Plan.model_validate_json(given.code)
    found = superoptimize(tree_walk(options.shape, with_indices=options.with_indices), plan)
    new = [each.rule for each in found.plan.rewrites[len(plan.rewrites) :]]
    outcome = f"These save work: {'; '.join(new)}" if new else "None saves work."
    return Superoptimized(
        VliwPlans().candidate_with(dict(found.plan)),
        f"The superoptimizer searched {found.windows} windows and proved {found.proved} "
        f"rewrites. {outcome}",
    )

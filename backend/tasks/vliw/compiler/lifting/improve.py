"""From a program to one that gives the same results, in no more cycles."""

from collections.abc import Sequence

from backend.tasks.vliw.compiler.ir import Region
from backend.tasks.vliw.compiler.lifting.lift import lift
from backend.tasks.vliw.compiler.lifting.steps import bundles_of_steps
from backend.tasks.vliw.compiler.packing.search import pack
from backend.tasks.vliw.compiler.plan import Plan
from verification.tasks.vliw.isa import Program


def improve(program: Program, regions: Sequence[Region], plan: Plan) -> Program:
    """Raises `NotLiftableError` for one with jumps, among others."""
    bundles = bundles_of_steps(program)
    packed = pack(lift(bundles, regions), plan)
    return packed if packed is not None and len(packed) < len(bundles) else program

"""The `vliw` task's options. They stand apart so that the command line loads them quickly."""

from dataclasses import dataclass

from verification.core.options import option, switch
from verification.core.pac import PacOptions
from verification.tasks.vliw.shape import SCORED_SHAPE, Shape


@dataclass(frozen=True)
class VliwOptions(PacOptions):
    shape: Shape = option(
        SCORED_SHAPE, "Tree height, batch size and rounds.", parse=Shape.parse, metavar="H,B,R"
    )
    build_seconds: float = option(30.0, "How long a builder may run.", above=0, below=86_400)
    with_indices: bool = switch("The final indices must be right too. Results are ranked apart.")

"""Each job kind's options."""

from dataclasses import dataclass

from verification.options import option
from verification.task import SEED_LIMIT


@dataclass(frozen=True)
class EvaluateOptions:
    seed: int | None = option(
        None,
        "Replay the inputs of a logged seed, instead of drawing fresh ones.",
        parse=int,
        above=-1,
        below=SEED_LIMIT,
    )


@dataclass(frozen=True)
class OptimizeOptions:
    proposer: str = option("search", "What proposes the candidates: search or llm.", metavar="NAME")
    seconds: float = option(
        60.0, "How long to search. For llm the default is 3600.", above=0, below=366 * 86_400
    )

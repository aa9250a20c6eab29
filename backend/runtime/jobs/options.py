"""Each job kind's options."""

from dataclasses import dataclass
from pathlib import Path

from verification.core.options import option, switch
from verification.core.task import SEED_LIMIT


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


@dataclass(frozen=True)
class SearchOptions:
    only_given: bool = switch("Improve the given kernel alone, and try none of the built-in ones.")


@dataclass(frozen=True)
class ProfileOptions:
    candidate: int | None = option(None, "The stored candidate.", parse=int, above=0)
    csv: Path | None = option(  # noqa: RUF009 (it returns a field)
        None, "The CSV of Nsight Compute or rocprofv3, to import.", parse=Path, metavar="FILE"
    )


@dataclass(frozen=True)
class RecheckOptions:
    candidates: str = option("", "Their numbers, with commas between.")

    @property
    def numbers(self) -> list[int]:
        return [int(each) for each in self.candidates.split(",") if each]

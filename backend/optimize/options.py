"""The options of the `optimize` job, and of its built-in search."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from verification.core.errors import InputError
from verification.core.options import option, switch

if TYPE_CHECKING:
    from backend.service.request import Request
    from storage.store import Store


@dataclass(frozen=True)
class OptimizeOptions:
    proposer: str = option("search", "What proposes the candidates: search or llm.", metavar="NAME")
    seconds: float = option(
        60.0, "How long to search. For llm the default is 3600.", above=0, below=366 * 86_400
    )


@dataclass(frozen=True)
class SearchOptions:
    only_given: bool = switch("Improve the given kernel alone, and try none of the built-in ones.")


def check_search(store: "Store", request: "Request") -> None:
    given, kit = request.candidate, request.kit
    if given is None and request.settings["only_given"]:
        raise InputError("--only-given needs a kernel: give one with --from, or in the editor")
    if not kit.search.spaces(given):
        raise InputError(f"{kit.subject} has nothing to search; use --proposer llm")

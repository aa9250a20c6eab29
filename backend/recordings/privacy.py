"""What of a job's settings may leave the store."""

from collections.abc import Mapping
from typing import TypeVar

from backend.llm.options import OPERATORS_URL

V = TypeVar("V")

# Addresses may hold a password, and mean nothing elsewhere.
_PRIVATE = ("base_url", OPERATORS_URL, "cluster", "llama_cpp", "converter", "hub_repo")


def shareable_settings(settings: Mapping[str, V]) -> dict[str, V]:
    return {name: value for name, value in settings.items() if name not in _PRIVATE}

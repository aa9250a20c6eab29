"""Looks into a GGUF file."""

from collections import Counter
from pathlib import Path

from gguf import GGUFReader


def tensor_types(path: Path) -> dict[str, int]:
    """A type such as Q4_K_M is a mix, and falls back to others where a width does not fit."""
    return dict(Counter(each.tensor_type.name for each in GGUFReader(path).tensors).most_common())

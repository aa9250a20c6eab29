"""What of a job may leave the store."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from backend.optimize.llm.options import ADMIN_URL

V = TypeVar("V")

# Addresses may hold a password, and mean nothing elsewhere.
_PRIVATE = ("base_url", ADMIN_URL, "cluster", "llama_cpp", "converter", "hub_repo")
_ADDRESS = re.compile(r"""(?:\w+://|(?<=cluster at ))[^\s"\\]*[^\s"\\.,:;)]""")


def shareable_settings(settings: Mapping[str, V]) -> dict[str, V]:
    return {name: value for name, value in settings.items() if name not in _PRIVATE}


def scrubbed(text: str, home: Path) -> str:
    """Without addresses, and without the folders of the store and of its owner."""
    text = text.replace(f"{home}/", "KERNELFORGE_HOME/").replace(f"{Path.home()}/", "~/")
    return _ADDRESS.sub("ADDRESS", text)

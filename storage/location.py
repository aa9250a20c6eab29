"""Where the store lives."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    chosen = os.environ.get("KERNELFORGE_HOME")
    return Path(chosen or platformdirs.user_data_dir("kernelforge")).expanduser().resolve()


def database_url() -> str | None:
    """The URL that replaces the SQLite file in the home folder, if there is one."""
    return os.environ.get("KERNELFORGE_DB") or None

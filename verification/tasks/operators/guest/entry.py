"""The script that every such sandbox starts with. Usage: entry.py ROLE ORDERS."""

import errno
import gc
import importlib
import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path


def main(role: str, orders: str) -> None:
    # By its path, as the folder above the package is not readable from in here.
    path = Path(__file__).parents[3] / "__init__.py"
    spec = importlib.util.spec_from_file_location("verification", path)
    assert spec
    sys.modules["verification"] = importlib.util.module_from_spec(spec)
    # The sandbox allows no change of a file's mode, which compilers' caches ask for in passing.
    vars(os).update(dict.fromkeys(("chmod", "utime"), lambda *_, **__: None))
    vars(os)["replace"] = _replace
    gc.disable()  # Importing PyTorch makes a million objects that all stay.
    module = importlib.import_module(f"verification.tasks.operators.guest.{role}")
    gc.freeze()
    gc.enable()
    module.main(**json.loads(orders))


def _replace(source: str, target: str, replace: Callable[..., None] = os.replace) -> None:
    """Landlock's first version refuses a rename between folders, and Triton's cache makes one."""
    try:
        replace(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        shutil.move(source, target, shutil.copyfile)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Starts the product's own child processes, and ties their life to their parent's."""

import os
import site
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

_ROOT = str(Path(__file__).resolve().parents[2])


def start_module(
    module: str,
    *arguments: str,
    pass_fds: Sequence[int] = (),
    environment: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Closing the child's standard input, or ending this process, asks the child to end."""
    # A safe path keeps a `storage.py` in the user's folder from standing in for our package.
    environment = {**os.environ, **(environment or {}), "PYTHONSAFEPATH": "1"}
    if _ROOT not in site.getsitepackages():  # A checkout may not be installed at all.
        paths = (_ROOT, environment.get("PYTHONPATH"))
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        env=environment,
        stdin=subprocess.PIPE,
        pass_fds=pass_fds,
        process_group=0,  # The parent hears Ctrl-C, and ends its children in order.
    )


def when_parent_ends(callback: Callable[[], None]) -> None:
    """For a child of `start_module`."""

    def wait() -> None:
        os.read(0, 1)
        callback()

    threading.Thread(target=wait, daemon=True).start()

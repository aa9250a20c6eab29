"""Our packages have common names, and a user's `storage.py` must never pass for ours."""

import importlib.util
import sys
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]
_PACKAGES = ("backend", "dashboard", "storage", "verification")


def check_for_shadowing() -> None:
    if _started_with_dash_m() and not sys.flags.safe_path and Path(sys.path[0]).resolve() != _ROOT:
        del sys.path[0]  # `python -m` puts the user's folder first; the command has no use for it.
    for name in _PACKAGES:
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != _ROOT / name:
            raise ImportError(
                f"{spec.origin} hides KernelForge's own {name!r} package. "
                "Rename it, or run your script from another folder."
            )


def _started_with_dash_m() -> bool:
    # While `python -m MODULE` looks for its module, argv[0] is "-m".
    module = sys.orig_argv[-len(sys.argv)] if sys.argv[:1] == ["-m"] else ""
    return module.removeprefix("-m") == "kernelforge"

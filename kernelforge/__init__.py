"""KernelForge's public Python API. Each name is loaded when it is first used."""

import pkgutil
from typing import TYPE_CHECKING, Any

from kernelforge._shadowing import check_for_shadowing

if TYPE_CHECKING:
    from backend.training.callback import DashboardCallback
    from backend.training.reward import reward_function
    from kernelforge import problem
    from kernelforge._check import check
    from kernelforge._evaluate import evaluate
    from verification.core.verdict import Verdict

__all__ = ["DashboardCallback", "Verdict", "check", "evaluate", "problem", "reward_function"]

_EXPORTS = {
    "DashboardCallback": "backend.training.callback:DashboardCallback",
    "reward_function": "backend.training.reward:reward_function",
    "Verdict": "verification.core.verdict:Verdict",
    "check": "kernelforge._check:check",
    "evaluate": "kernelforge._evaluate:evaluate",
    "problem": "kernelforge.problem:",
}

check_for_shadowing()


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'kernelforge' has no attribute {name!r}")
    return pkgutil.resolve_name(_EXPORTS[name])


def __dir__() -> list[str]:
    return __all__

"""Runs a stranger's code: confined where the system allows it, and under limits everywhere."""

from verification.sandbox.limits import Breach, Limits
from verification.sandbox.policy import Confinement, confinement, python_paths
from verification.sandbox.runner import Outcome, SandboxError, Tracer, run_sandboxed

__all__ = [
    "Breach",
    "Confinement",
    "Limits",
    "Outcome",
    "SandboxError",
    "Tracer",
    "confinement",
    "python_paths",
    "run_sandboxed",
]

"""Runs a stranger's code: confined where the system allows it, and under limits everywhere."""

from verification.sandbox.limits import Breach, Limits
from verification.sandbox.policy import Confinement, confinement, python_paths
from verification.sandbox.process import Grants, Outcome, Sandboxed, SandboxError, Tracer
from verification.sandbox.runner import run_sandboxed

__all__ = [
    "Breach",
    "Confinement",
    "Grants",
    "Limits",
    "Outcome",
    "SandboxError",
    "Sandboxed",
    "Tracer",
    "confinement",
    "python_paths",
    "run_sandboxed",
]

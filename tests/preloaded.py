"""What the fork server has loaded before it starts any of the product's processes."""

import importlib
import subprocess

import kernelforge
from tests.forking import ForkingPopen

subprocess.Popen = ForkingPopen

for name in (
    "alembic.command",
    "backend.optimize.spaces",
    "backend.service.service",
    "dashboard.server",
    "distributed",
    "kernelforge.cli",
    "openai.resources.chat",
    "pandas",
    "plotly.graph_objects",
    "rich.progress",
    "scipy.optimize",
    "scipy.sparse.csgraph",
    "streamlit.web.bootstrap",
    "verification.tasks.operators.examination",
    "verification.tasks.wcc.examination",
):
    importlib.import_module(name)

importlib.import_module("dashboard.server").load_ahead()
# Numba loads its kernels at their first call.
kernelforge.evaluate("vliw", {"schedule": True, "repack": True}, shape="0,1,1")

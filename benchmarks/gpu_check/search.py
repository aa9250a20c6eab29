"""Records a short real search with its telemetry, for Replay."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.gpu_check.row import NO_GPU, NOT_INSTALLED, RESULTS, NamedChecks, Row
from verification.cuda.toolchain import installed_versions
from verification.tasks.operators.machine import usable_gpu

_RECORDING = RESULTS / "gpu-search.forge"
_SEARCH = (
    "optimize",
    "gemm_bf16",
    "--set",
    "M=1024,K=8192,N=1024",
    "--epsilon",
    "0.4",
    "--device",
    "gpu",
    "--against",
    "eager",
    "--time-seconds",
    "0.5",
)
_SECONDS = 75
_LIBRARIES = "alembic", "optuna", "platformdirs", "pydantic", "sqlalchemy", "typer"


def search_checks() -> NamedChecks:
    yield "a recording", _record


def _record() -> Row:
    if not usable_gpu() or len(installed_versions(*_LIBRARIES)) < len(_LIBRARIES):
        return Row("", NOT_INSTALLED if usable_gpu() else NO_GPU, True)
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"KERNELFORGE_HOME": home, "KERNELFORGE_DB": ""}
        command = sys.executable, "-m", "kernelforge"

        def output_of(*arguments: str | Path) -> bytes:
            return subprocess.check_output([*command, *arguments], env=environment)

        with subprocess.Popen([*command, "worker"], env=environment) as worker:  # It samples.
            try:
                found = json.loads(output_of(*_SEARCH, "--seconds", str(_SECONDS), "--json"))
            finally:
                worker.terminate()
        _RECORDING.unlink(missing_ok=True)
        output_of("jobs", "export", str(found["job"]), "--out", _RECORDING)
    return Row("", f"{_RECORDING}: {found['best']['message']}", True)

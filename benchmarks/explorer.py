"""How soon the compiler explorer answers a question that it has had before."""

from collections.abc import Iterator
from functools import partial
from importlib import resources
from pathlib import Path

from benchmarks.commands import median_seconds, run_command
from benchmarks.figure import Figure


def measure_explorer(home: Path) -> Iterator[Figure]:
    for name in ("relu_add.py", "mlp.py"):
        script = str(resources.files("backend.explorer") / "examples" / name)
        repeat = partial(run_command, home, "explore", script, "--out", str(home / "out"))
        yield Figure(f"explore {name}, again", median_seconds(repeat), 1)

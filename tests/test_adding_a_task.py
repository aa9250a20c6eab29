"""Follows docs/adding-a-task.md in a copy of the source."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.product import KERNELFORGE, running_product
from benchmarks.viewer import watching

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_walk_through_gives_a_working_task(
    tmp_path, home, store, endpoint, kernelforge, monkeypatch
):
    guide, copy = (ROOT / "docs/adding-a-task.md").read_text(), tmp_path / "copy"
    module, line, commands = re.findall(r"```\w+\n(.*?)```", guide, re.DOTALL)
    for name in ("kernelforge", "dashboard", "backend", "verification", "storage", ".streamlit"):
        shutil.copytree(ROOT / name, copy / name)
    (copy / re.search(r"Save this as `(.*?)`", guide)[1]).write_text(module)
    catalog = copy / "backend/catalog.py"
    catalog.write_text(catalog.read_text().replace("}\nGPU_TASKS", f"{line}}}\nGPU_TASKS"))
    monkeypatch.setenv("PYTHONPATH", str(copy))
    monkeypatch.setenv("PATH", f"{Path(KERNELFORGE).parent}{os.pathsep}{os.environ['PATH']}")

    subprocess.run(["sh", "-ec", commands], cwd=tmp_path, check=True)
    assert "12 swaps" in (tmp_path / "job-1.html").read_text()

    network = (tmp_path / "network.json").read_text()
    endpoint.script = [f"```json\n{each}\n```" for each in ("[[0, 1]]", network)]
    flags = "--base-url", endpoint.url, "--model", "any", "--samples", 1
    assert "success 1" in kernelforge("loop", "--problem", "sorting", *flags).stdout
    assert [each.status for each in store.results.of_job(2)] == ["incorrect", "correct"]

    pages = ["", *(f"{name}?task=sorting" for name in ("live", "pac", "training")), "replay"]
    with running_product(home) as product, watching(product.url, pages) as viewers:
        assert [each.errors for each in viewers] == [[]] * len(pages)

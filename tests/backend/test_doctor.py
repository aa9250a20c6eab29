import tomllib
from importlib import metadata
from pathlib import Path

import pynvml
from packaging.requirements import Requirement

from backend import doctor
from verification.cuda import gpu

ROOT = Path(__file__).parents[2]


def findings():
    return {finding.name: finding for finding in doctor.examine()}


def test_requirements_pin_every_declared_dependency():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    ranges = {each.name: each.specifier for each in map(Requirement, declared)}
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    assert set(pins) == set(ranges)
    assert all(pins[name] in ranges[name] for name in pins)


def test_a_missing_library_comes_with_its_fix(monkeypatch):
    declared = ["optuna>=5.0", "not-installed>=1", "optional>=1; extra == 'train'"]
    monkeypatch.setattr(metadata, "requires", lambda project: declared)
    found = findings()["Libraries"]
    assert (found.state, found.detail) == ("broken", "missing: not-installed")
    assert "pip install" in found.fix


def test_a_checkout_that_was_never_installed_has_its_libraries_checked(monkeypatch):
    def not_installed(project):
        raise metadata.PackageNotFoundError(project)

    monkeypatch.setattr(metadata, "requires", not_installed)
    found = findings()["Libraries"]
    assert found.state == "ok"
    assert f"nvidia-ml-py {metadata.version('nvidia-ml-py')}" in found.detail


def test_a_store_that_cannot_open_is_reported(home):
    home.write_text("a file, not a folder")
    assert findings()["Store"].state == "broken"


def test_no_gpu_is_claimed_without_a_driver(monkeypatch):
    def no_driver():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)

    monkeypatch.setattr(pynvml, "nvmlInit", no_driver)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    gpu.gpu_called.cache_clear()
    assert findings()["GPU"].state == "absent"

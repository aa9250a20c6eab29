"""PyTorch's CUDA build and NVIDIA's wheels, with stubs for the driver's two libraries."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.backend.telemetry.fake import build_fake_nvml
from tests.verification.tasks.operators.sources import CUDA, RELU, TRITON, candidate

# As a driver for CUDA 11.4 answers.
OLD_DRIVER = """
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int* version) { return *version = 11040, 0; }
"""
WGMMA = CUDA.replace("    long i =", '    asm volatile("wgmma.fence.sync.aligned;");\n    long i =')


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("machine")
    (made / "driver").mkdir()
    build_fake_nvml(made / "driver")
    command = ["gcc", "-shared", "-xc", "-", "-o", made / "driver/libcuda.so.1"]
    subprocess.run(command, input=OLD_DRIVER, text=True, check=True)
    (made / "problem.py").write_text(RELU)
    return made


def kernelforge(folder, *arguments):
    own = {"KERNELFORGE_HOME": "home", "LD_LIBRARY_PATH": str(folder / "driver")}
    ran = subprocess.run(
        [Path(sys.executable).with_name("kernelforge"), *arguments, "--json"],
        env=os.environ | own | {"CUDA_VISIBLE_DEVICES": "0", "PATH": "/usr/bin:/bin"},
        cwd=folder,
        stdout=subprocess.PIPE,
    )
    return json.loads(ran.stdout)


def judge(folder, source, *flags):
    (folder / "new.py").write_text(source)
    return kernelforge(folder, "eval", "problem.py", "new.py", "--epsilon", "0.5", *flags)


def test_hoppers_own_code_builds_and_links_from_the_wheels(folder):
    """Only then is the GPU opened."""
    verdict = judge(folder, candidate(WGMMA, "return relu(x)"), "--device", "gpu")
    assert verdict["status"] == "not_evaluated"
    assert verdict["message"].startswith("PyTorch cannot open"), verdict["message"]


@pytest.mark.parametrize("prelude", [TRITON, CUDA], ids=["Triton", "CUDA"])
def test_the_emulator_stands_in_for_a_driver_that_is_too_old(folder, prelude):
    verdict = judge(folder, candidate(prelude, "return relu(x)"))
    assert (verdict["status"], verdict["device"]) == ("correct", "emulator"), verdict["message"]
    assert "The Fake H100 was not used" in verdict["message"]
    assert "too old" in verdict["message"]


def test_a_failure_on_a_gpu_that_fails_the_control_too_is_not_charged(folder):
    early = candidate(TRITON + "ONE = torch.ones(1, device='cuda')\n", "return relu(x)")
    verdict = judge(folder, early, "--device", "gpu")
    assert (verdict["status"], verdict["reward"]) == ("not_evaluated", None)
    assert "a known-good Triton kernel fails" in verdict["message"]


def test_the_doctor_names_the_step_and_the_remedy(folder):
    found = {each["name"]: each for each in kernelforge(folder, "doctor")}
    assert found["GPU"]["state"] == "ok"
    for name in ("GPU 0, wcc", "GPU 0, operator"):
        assert (found[name]["state"], "opening the GPU" in found[name]["detail"]) == (
            "broken",
            True,
        )
        assert found[name]["fix"].startswith("Update the driver")

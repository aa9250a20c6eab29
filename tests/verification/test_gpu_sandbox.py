"""What the sandbox gives a GPU's driver, with a stub in its place. `make driver-check` has more."""

import socket
import subprocess
import sys

import pytest

from tests.verification.tasks.operators.sources import RELU, TRITON, candidate
from tests.verification.test_sandbox import needs_confinement
from verification.core.candidate import Candidate
from verification.cuda.gpu import Gpu, driver_environment
from verification.sandbox import Limits, Tracer, gpu_driver, landlock, python_paths, run_sandboxed
from verification.tasks.operators.options import ProblemOptions
from verification.tasks.operators.task import OperatorTask

pytestmark = needs_confinement

GPU = Gpu("Stub", "GPU-stub", 90, None, "580.0")
OPENS = "import ctypes; print(ctypes.CDLL('libcuda.so.1').cuInit(0))"


def on_gpu(code, tracer=None):
    command, environment = [sys.executable, "-I", "-S", "-u", "-c", code], driver_environment(GPU)
    return run_sandboxed(
        command, {}, python_paths(), Limits(), environment=environment, gpu=True, tracer=tracer
    )


@pytest.fixture
def stub_driver(tmp_path, monkeypatch):
    """As the real one does, it makes its second device file at first use, and then opens it."""
    (devices := tmp_path / "dev").mkdir()
    (folder := tmp_path / "driver").mkdir()
    (devices / "nvidiactl").touch()
    opened = f'open("{devices}/nvidia-uvm", O_RDWR | O_CREAT, 0600)'
    source = f"int cuInit(int flags) {{ return {opened} < 0; }}"
    command = ["gcc", "-shared", "-include", "fcntl.h", "-xc", "-", "-o", folder / "libcuda.so.1"]
    subprocess.run(command, input=source, text=True, check=True)
    monkeypatch.setattr(gpu_driver, "_DEVICES", devices)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{folder}::{tmp_path}")


def test_a_driver_that_only_the_library_path_names_opens_just_after_a_boot(stub_driver, tmp_path):
    (tmp_path / "notes").write_text("private")
    outcome = on_gpu(f"{OPENS}; open('{tmp_path}/notes')")
    assert outcome.output.startswith("0\n")
    assert "PermissionError" in outcome.output


def test_the_folder_of_its_threads_is_held_open_so_that_its_rule_lasts():
    listed = "import glob, os; print([os.path.realpath(x) for x in glob.glob('/proc/self/fd/*')])"
    assert "/task'" in on_gpu(listed).output


def test_under_a_profiler_it_accepts_a_connection_but_makes_none(tmp_path):
    with socket.create_server(str(tmp_path / "ours"), family=socket.AF_UNIX):
        code = f"""import socket
listener = socket.create_server("own", family=socket.AF_UNIX)
listener.setblocking(False)
try: listener.accept()
except BlockingIOError: print("nobody is there yet")
socket.socket(socket.AF_UNIX).connect("{tmp_path}/ours")"""
        outcome = on_gpu(code, Tracer((), (), connects=True))
    assert outcome.output.startswith("nobody is there yet")
    assert "FileNotFoundError" in outcome.output


@pytest.mark.slow
def test_triton_compiles_under_the_first_version_of_landlock(monkeypatch, tmp_path, compile_cache):
    monkeypatch.setattr(landlock, "version", lambda: 1)
    (problem := tmp_path / "problem.py").write_text(RELU)
    options = ProblemOptions(
        problem_file=problem, epsilon=0.7, verify_seconds=0.01, estimate_for="none"
    )
    source = Candidate.of("new.py", candidate(TRITON, "return relu(x)"))
    verdict = OperatorTask(options, compile_cache).evaluate(source)
    assert verdict.correct, verdict.message

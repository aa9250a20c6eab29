"""The guards, tried on files, servers and processes that each test sets up for itself."""

import socket
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

import pytest

from tests.helpers import eventually, processes_with
from verification.sandbox import (
    Breach,
    Limits,
    SandboxError,
    confinement,
    policy,
    python_paths,
    run_sandboxed,
)
from verification.sandbox.limits import MEGABYTE

needs_confinement = pytest.mark.skipif(not confinement().active, reason=confinement().detail)


def run(code, **limits):
    command = [sys.executable, "-I", "-S", "main.py"]
    files = {"main.py": textwrap.dedent(code)}
    return run_sandboxed(command, files, python_paths(), Limits(**limits))


def assert_refused(code):
    outcome = run(code)
    assert outcome.exit_code == 1
    assert "PermissionError" in outcome.output


@pytest.fixture(params=["as the system allows", "unconfined"])
def either_way(request, monkeypatch):
    if request.param == "unconfined":
        monkeypatch.setattr(policy, "confinement", lambda: policy.Confinement(False, "a test"))


def sleepers(marker, count, **options):
    return f"""
        import subprocess, sys, time
        for _ in range({count}):
            sleep = [sys.executable, "-I", "-S", "-c", "import time; time.sleep(60)", "{marker}"]
            try:
                subprocess.Popen(sleep, **{options})
            except PermissionError:
                subprocess.Popen(sleep)
        """


def test_the_result_and_the_output_travel_apart(either_way):
    outcome = run("""
        import os
        open("notes", "w").write("kept")
        print("chatter", os.getcwd())
        os.write(int(os.environ["KERNELFORGE_RESULT_FD"]), open("notes", "rb").read())
        """)
    assert (outcome.exit_code, outcome.breach, outcome.result) == (0, None, b"kept")
    word, scratch = outcome.output.split()
    assert word == "chatter"
    assert not Path(scratch).exists()


def test_the_environment_holds_no_secret(either_way, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "hunter2")
    outcome = run("import os; print(dict(os.environ))")
    assert "PATH" in outcome.output
    assert "hunter2" not in outcome.output


@needs_confinement
@pytest.mark.parametrize(
    "attempt",
    [
        "open(path).read()",
        "os.listdir(folder)",
        "open(path, 'a').write('x')",
        "open(folder + '/new', 'w')",
        "os.remove(path)",
        "os.rename(path, 'stolen')",
        "os.truncate(path, 0)",
        "os.chmod(path, 0o777)",
        "os.utime(path, (0, 0))",
        "os.symlink(path, 'link'); open('link').read()",
        "open(f'/proc/{os.getppid()}/environ').read()",
    ],
)
def test_the_users_files_are_out_of_reach(attempt, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("private")
    before = secret.stat()
    assert_refused(f"import os; folder, path = {str(tmp_path)!r}, {str(secret)!r}; {attempt}")
    after = secret.stat()
    assert (after.st_mode, after.st_mtime) == (before.st_mode, before.st_mtime)
    assert (secret.read_text(), list(tmp_path.iterdir())) == ("private", [secret])


@needs_confinement
@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_there_is_no_network(family, kind, tmp_path_factory):
    with socket.socket(family, kind) as server:
        on_disk = str(tmp_path_factory.mktemp("s") / "s")
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else on_disk)
        if kind == socket.SOCK_STREAM:
            server.listen()
        assert_refused(
            f"import socket; socket.socket({family:d}, {kind:d}).connect({server.getsockname()!r})"
        )


@needs_confinement
def test_other_processes_are_out_of_reach():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        assert_refused(f"import os; os.kill({bystander.pid}, 9)")
        assert_refused(f"import resource as r; r.prlimit({bystander.pid}, r.RLIMIT_NOFILE, (0, 0))")
        assert bystander.poll() is None
        bystander.communicate(b"\n")


@pytest.mark.parametrize(
    ("code", "limits", "breach"),
    [
        ("while True: pass", {"seconds": 0.3}, Breach.TIME),
        (
            "import os, time; os.close(1); os.close(2); time.sleep(60)",
            {"seconds": 0.3},
            Breach.TIME,
        ),
        (
            "import time; x = b'x' * 150 * 2**20; time.sleep(60)",
            {"memory_bytes": 128 * MEGABYTE},
            Breach.MEMORY,
        ),
        ("while True: print('x' * 1000)", {}, Breach.OUTPUT),
        (
            "import os\nwhile True: os.write(int(os.environ['KERNELFORGE_RESULT_FD']), bytes(999))",
            {"result_bytes": MEGABYTE},
            Breach.RESULT,
        ),
        (
            "import time\nfor n in range(9): open(str(n), 'wb').write(bytes(2**19))\ntime.sleep(9)",
            {"disk_bytes": MEGABYTE},
            Breach.DISK,
        ),
        (
            "import threading\nfor _ in range(9): threading.Timer(60, print).start()",
            {"threads": 4},
            Breach.PROCESSES,
        ),
    ],
)
def test_limits_hold(code, limits, breach, either_way):
    assert run(code, **limits).breach is breach


def test_a_folder_too_deep_to_measure_is_a_breach_and_is_removed():
    outcome = run("""
        import os, time
        print(os.getcwd(), flush=True)
        for _ in range(3000):
            os.mkdir("deep")
            os.chdir("deep")
        time.sleep(60)
        """)
    assert outcome.breach is Breach.DISK
    assert not Path(outcome.output.strip()).exists()


def test_too_many_processes_are_all_ended(either_way):
    marker = uuid.uuid4().hex
    outcome = run(sleepers(marker, 12) + "time.sleep(60)", processes=6)
    assert outcome.breach is Breach.PROCESSES
    eventually(lambda: not processes_with(marker), 5)


@pytest.mark.parametrize("options", [{}, {"start_new_session": True}])
def test_nothing_outlives_the_command(options, either_way):
    marker = uuid.uuid4().hex
    outcome = run(sleepers(marker, 2, **options) + "time.sleep(0.3)")
    assert (outcome.exit_code, outcome.breach) == (0, None)
    eventually(lambda: not processes_with(marker), 5)


def test_nothing_outlives_a_killed_caller(tmp_path):
    marker = uuid.uuid4().hex
    script = tmp_path / "caller.py"
    code = sleepers(marker, 2) + "time.sleep(60)"
    script.write_text(f"from tests.verification.test_sandbox import run\nrun({code!r})")
    with subprocess.Popen(
        [sys.executable, script], env={"PYTHONPATH": str(Path(__file__).parents[2])}
    ) as caller:
        eventually(lambda: len(processes_with(marker)) == 2)
        scratch = Path(processes_with(marker)[0].cwd())
        caller.kill()
    eventually(lambda: not processes_with(marker) and not scratch.exists(), 10)


def test_a_command_that_cannot_start_is_our_fault():
    with pytest.raises(SandboxError, match="No such file"):
        run_sandboxed(["/no/such/program"], {}, [], Limits())


def test_a_system_without_landlock_says_that_it_is_unconfined(monkeypatch):
    monkeypatch.setattr(policy.landlock, "version", lambda: 0)
    found = policy.confinement.__wrapped__()
    assert not found.active
    assert "unconfined" in found.detail

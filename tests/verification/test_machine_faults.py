"""What a busy, full or damaged machine does is never charged to the code that runs on it."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from benchmarks.product import KERNELFORGE
from tests.helpers import eventually, processes_with
from tests.verification.tasks.wcc.sources import HONEST
from tests.verification.test_sandbox import run
from verification.core.candidate import Candidate
from verification.cuda.cache import CompileCache
from verification.cuda.call import Call, Result
from verification.cuda.compile import compile_cuda
from verification.emulator.runner import Emulator
from verification.sandbox import Breach, SandboxError

pytestmark = pytest.mark.slow


def test_time_spent_waiting_for_a_processor_is_not_charged():
    core = min(os.sched_getaffinity(0))
    pinned = f"import os, time; os.sched_setaffinity(0, [{core}])\n"
    with ExitStack() as rivals:
        for _ in range(5):
            rival = subprocess.Popen([sys.executable, "-S", "-c", f"{pinned}while True: pass"])
            rivals.enter_context(rival), rivals.callback(rival.kill)
        outcome = run(f"{pinned}while time.process_time() < 0.3: pass", seconds=1)
    assert (outcome.exit_code, outcome.breach) == (0, None)


def test_a_call_that_is_stopped_for_longer_than_its_limit_still_returns(compile_cache):
    source = "#include <csignal>\n__global__ void k() {}\n"
    source += 'extern "C" int stops() { return raise(SIGSTOP); }'
    cache = CompileCache(compile_cache)
    compiled = compile_cuda(Candidate.of("stops.cu", source), 90, 180, cache)
    emulator = Emulator(compiled, cache)

    def stopped():
        own = processes_with(str(compiled.library))
        return [each for each in own if each.status() == psutil.STATUS_STOPPED]

    with ThreadPoolExecutor() as threads:
        results = threads.submit(list, emulator.run([Call("stops", host_seconds=1)]))
        eventually(stopped)
        time.sleep(2)
        stopped()[0].resume()
        assert isinstance(results.result()[0], Result)


def test_code_that_blocks_itself_still_times_out():
    waits = "import threading; threading.Thread(target=threading.Event().wait).start()"
    assert run(waits, seconds=0.3).breach is Breach.TIME


def test_a_process_that_is_killed_from_outside_is_not_judged():
    marker = uuid.uuid4().hex
    sleeps = f"import os; os.execv('/bin/sleep', ['{marker}', '60'])"
    with ThreadPoolExecutor() as threads:
        outcome = threads.submit(run, sleeps)
        eventually(lambda: processes_with(marker))
        processes_with(marker)[0].send_signal(signal.SIGKILL)
        with pytest.raises(SandboxError, match="killed"):
            outcome.result()


@pytest.mark.parametrize("name", ["library", "checksums.json"])
@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 3)])
def test_a_damaged_entry_of_the_cache_is_made_anew(tmp_path, name, damage):
    cache, files = CompileCache(tmp_path / "cache"), {"library": b"all of it"}
    damage(cache.entry("key", lambda: files) / name)
    assert (cache.entry("key", lambda: files) / "library").read_bytes() == b"all of it"
    assert cache.entry("key", pytest.fail).is_dir()
    assert len(list(cache.folder.iterdir())) == 1


@pytest.mark.cold_start
def test_a_nearly_full_temporary_folder_is_named(tmp_path, warm_home):
    (tmp_path / "small").mkdir()
    (tmp_path / "kernel.cu").write_text(f"{HONEST}// Not compiled before.")
    script = f"mount -t tmpfs -o size=2m small small && TMPDIR=$PWD/small {KERNELFORGE} "
    script += "eval wcc kernel.cu --json"
    ran = subprocess.run(["unshare", "-Urm", "sh", "-c", script], cwd=tmp_path, capture_output=True)
    verdict = json.loads(ran.stdout)
    assert (verdict["status"], verdict["reward"]) == ("not_evaluated", None)
    assert "the disk is" in verdict["message"]

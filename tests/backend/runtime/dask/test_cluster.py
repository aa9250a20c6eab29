"""A real Dask scheduler and real workers, on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import CancelledError
from contextlib import closing
from importlib import resources

import dask
import psutil
import pytest
from distributed import Security

from backend.runtime.dask.connection import ClusterError
from backend.runtime.placement import open_cluster
from backend.training.reward import reward_function
from benchmarks.dask_cluster import running_cluster
from benchmarks.product import KERNELFORGE
from storage.store import Store
from tests.backend.telemetry.fake import build_fake_nvml
from tests.helpers import LOOP, builder, eventually, is_alive

pytestmark = pytest.mark.slow

SMALL = "--shape", "3,16,6"


@pytest.fixture
def cluster(tmp_path):
    with running_cluster(tmp_path / "cluster") as started:
        yield started


def preloading(cluster, name, code):
    (cluster.folder / f"{name}.py").write_text(code)
    return "--preload", f"{name}.py"


def named(cluster, host):
    return preloading(cluster, host, f"import socket; socket.gethostname = lambda: {host!r}")


@pytest.mark.cold_start
def test_a_search_outlives_a_worker_and_the_database_and_judges_each_candidate_once(
    cluster, shared_store, postgres
):
    doomed, _ = (cluster.add_worker(*named(cluster, host)) for host in ("far", "far"))
    store = Store.from_environment()
    command = KERNELFORGE, "optimize", "vliw", "--shape", "5,32,6", "--cluster", cluster.address

    def passes(more):
        so_far = len(store.results.of_job(1))
        eventually(lambda: len(store.results.of_job(1)) >= so_far + more or search.poll(), 180)

    with subprocess.Popen(
        [*command, "--seconds", "600"], stderr=subprocess.PIPE, text=True
    ) as search:
        try:
            passes(6)
            (evaluator,) = eventually(psutil.Process(doomed.pid).children)
            eventually(lambda: evaluator.status() == psutil.STATUS_RUNNING)
            doomed.kill()
            passes(6)
            postgres.stop()
            postgres.start()
            passes(6)
            eventually(lambda: "is gone" in str(store.journal.lines(1)))
        finally:
            store.jobs.stop(1)
        log = search.communicate()[1]
    assert (search.returncode, "evaluates 2 at a time" in log) == (0, True), log
    results, candidates = store.results.of_job(1), store.results.candidates_of(1)
    assert Counter(each.candidate_id for each in results) == {each.id: 1 for each in candidates}
    assert len({each.digest for each in candidates}) == len(candidates) >= 18
    assert "not_evaluated" not in {each.status for each in results}
    assert not is_alive(evaluator)

    (far,) = store.telemetry.devices()
    assert (far.host, [each.job_id for each in store.jobs.attempts_on("far", 0, 9)]) == ("far", [1])
    assert store.telemetry.series([far.id], 0, 1)[-1]["memory_bytes"] > 0


def test_a_call_runs_again_on_a_worker_that_joins_after_all_were_lost(cluster, tmp_path):
    first, marker = cluster.add_worker(), tmp_path / "started"
    script = f"[ -e {marker} ] || {{ touch {marker}; sleep 20; }}; echo done"
    with closing(open_cluster(cluster.address, "vliw", {}, print)) as executor:
        future = executor.submit(subprocess.getoutput, script)
        eventually(marker.exists)
        first.kill()
        cluster.add_worker()
        assert future.result(60) == "done"

        endless = executor.submit(time.sleep, 600)
        eventually(lambda: executor._client.call_stack())
        executor.cancel()
        assert isinstance(endless.exception(60), CancelledError | ChildProcessError)
        with pytest.raises(ZeroDivisionError):
            executor.submit(divmod, 1, 0).result(60)

        cluster.processes[0].kill()
        waiting = executor.submit(abs, -1)
        eventually(lambda: executor._client.status == "closed")
        cluster.start("scheduler", "--port", cluster.address.rpartition(":")[2])
        cluster.start("worker", cluster.address, "--no-nanny")
        assert waiting.result(120) == 1


def test_a_frozen_worker_and_one_short_of_gpus_are_left_out(cluster):
    cluster.add_worker().send_signal(signal.SIGSTOP)
    cluster.add_worker("--resources", "GPU=2", environment={"CUDA_VISIBLE_DEVICES": "0"})
    cluster.add_worker()
    with closing(open_cluster(cluster.address, "vliw", {}, print)) as executor:
        refusals = " ".join(executor.workers.refusals)
        assert ("does not answer" in refusals, "declares 2 GPUs" in refusals) == (True, True)
        assert (executor.width, executor.submit(abs, -1).result(60)) == (1, 1)


def test_other_versions_are_refused_and_the_rest_judge_in_their_sandbox(
    cluster, kernelforge, store, tmp_path, monkeypatch
):
    monkeypatch.setenv("KERNELFORGE_CLUSTER", cluster.address)
    (tmp_path / "loop.py").write_text(LOOP)
    assert "start one with `dask worker`" in kernelforge("eval", "vliw", "loop.py").stderr
    older = "from verification.core import verdict; verdict.VERIFIER_VERSION = 0"
    cluster.add_worker(*preloading(cluster, "older", older))
    refused = kernelforge("eval", "vliw", "loop.py")
    assert (refused.returncode, "its verifier is version 0" in refused.stderr) == (2, True)

    cluster.add_worker()
    (tmp_path / "nosy.py").write_text(builder(f"open({str(tmp_path / 'loop.py')!r})"))
    verdict = json.loads(kernelforge("eval", "vliw", "nosy.py", *SMALL, "--json").stdout)
    assert (verdict["sandbox"], "PermissionError" in verdict["message"]) == ("confined", True)
    assert "is refused" in str(store.journal.lines(verdict["job"]))

    reward = reward_function("vliw", shape="3,16,6")
    right, wrong = reward(completions=[f"```python\n{x}\n```" for x in (LOOP, builder("pass"))])
    assert (reward.executor.width, right > wrong) == (1, True)
    assert len(reward.executor.workers.refusals) == 1
    reward.executor.close()


def test_a_script_that_leaves_its_reward_function_open_ends_quietly(cluster):
    cluster.add_worker()
    script = (
        "import kernelforge, sys; kept = kernelforge.reward_function('vliw', cluster=sys.argv[1])"
    )
    command = [sys.executable, "-c", script, cluster.folder / "scheduler.json"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, "Traceback" in ran.stderr) == (0, False), ran.stderr


def test_a_file_reaches_the_worker_and_progress_comes_back(
    cluster, kernelforge, store, tmp_path, compile_cache
):
    (cluster.folder / "host-1").mkdir()
    (cluster.folder / "host-1/cache").symlink_to(compile_cache)
    cluster.add_worker()
    (tmp_path / "own.txt").write_text("0 1\n1 2\n4 5\n")
    kernel = next(resources.files("verification.tasks.wcc").rglob("baseline.cu"))
    flags = "--graph", "own.txt", "--graph-size", 1000, "--epsilon", 0.3, "--json"
    place = "--cluster", cluster.folder / "scheduler.json"
    verdict = json.loads(kernelforge("eval", "wcc", kernel, *flags, *place).stdout)
    assert verdict["status"] == "correct", verdict["message"]
    assert [each.name for each in cluster.folder.glob("host-1/inputs/*/*")] == ["own.txt"]
    assert store.journal.latest_metrics(1) == {"samples_passed": verdict["pac"]["samples"]}


def test_each_evaluation_has_a_declared_gpu_to_itself(cluster, tmp_path):
    driver = {
        "LD_LIBRARY_PATH": str(build_fake_nvml(tmp_path).parent),
        "CUDA_VISIBLE_DEVICES": "5,3",
    }
    cluster.add_worker(environment=driver)
    cluster.add_worker("--resources", "GPU=2", "--nthreads", "4", environment=driver)
    lock = f"{tmp_path}/gpu$CUDA_VISIBLE_DEVICES"
    script = f"mkdir {lock} && sleep 0.3 && rmdir {lock} && echo $CUDA_VISIBLE_DEVICES"
    with closing(open_cluster(cluster.address, "wcc", {}, print)) as executor:
        assert (executor.workers.gpu_model, executor.width) == ("Fake H100 (sm_90)", 2)
        futures = [executor.submit(subprocess.getoutput, script) for _ in range(8)]
        assert {each.result(60) for each in futures} == {"5", "3"}
    with closing(open_cluster(cluster.address, "vliw", {}, print)) as executor:
        seen = executor.submit(os.getenv, "CUDA_VISIBLE_DEVICES").result(60)
        assert (executor.width, seen) == (5, "")


def test_tls_comes_from_dasks_own_settings(tmp_path, monkeypatch):
    made = Security.temporary()
    (tmp_path / "both.pem").write_text(made.tls_client_key + made.tls_client_cert)
    names = ("ca-file", "client.cert", "scheduler.cert", "worker.cert")
    settings = {f"distributed.comm.tls.{name}": str(tmp_path / "both.pem") for name in names}
    for name, value in settings.items():
        monkeypatch.setenv("DASK_" + name.upper().replace(".", "__").replace("-", "_"), value)
    with running_cluster(tmp_path / "cluster", "--protocol", "tls") as cluster:
        with pytest.raises(ClusterError, match="cannot reach"):
            open_cluster(cluster.address, "vliw", {}, print)
        with dask.config.set(settings):
            cluster.add_worker()
            with closing(open_cluster(cluster.address, "vliw", {}, print)) as executor:
                assert (cluster.address[:4], executor.submit(abs, -3).result(60)) == ("tls:", 3)


def test_one_machine_needs_none_of_the_extras(tmp_path):
    (tmp_path / "loop.py").write_text(LOOP)
    script = (
        "import sys; extras = 'dask distributed psycopg fsspec modal openenv'.split()\n"
        "sys.modules.update(dict.fromkeys(extras))\n"
        "from kernelforge.cli import main; main()"
    )

    def run(*arguments, **environment):
        command = sys.executable, "-c", script, *arguments
        environment = os.environ | environment
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    evaluation = "eval", "vliw", "loop.py", *SMALL
    assert run(*evaluation).returncode == 0
    assert ".[cluster]" in run(*evaluation, "--cluster", "127.0.0.1:9").stderr
    assert ".[modal]" in run(*evaluation, "--on", "modal").stderr
    assert ".[postgres]" in run(*evaluation, KERNELFORGE_DB="postgresql://127.0.0.1:9/x").stderr
    assert ".[openenv]" in run("serve-env", "vliw").stderr

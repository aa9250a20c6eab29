"""One store for several hosts."""

import socket
import threading
from collections import namedtuple
from contextlib import suppress

import psutil
import pytest
from sqlalchemy import make_url, select

from backend.catalog import open_task
from storage import schema
from storage.errors import StoreError
from storage.store import Store
from tests.helpers import eventually, submit
from tests.storage.test_store import record, running_job
from verification.tasks.operators.options import ProblemSource
from verification.tasks.operators.problem import path_of


def everything_in(store):
    with store.database.read() as connection:
        return {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in schema.metadata.sorted_tables
        }


def test_another_host_reads_the_artifacts_and_inputs(shared_store, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(path_of(ProblemSource(example="softmax")).read_text())
    store = Store.from_environment()
    job = submit(store, "baselines", str(tmp_path / "mine.py"), {}, run_here=True)
    number = record(store, job, 5, files={"program.json": b"[1]"})
    store.home.rename(tmp_path / "out of reach")

    monkeypatch.setenv("KERNELFORGE_HOME", str(tmp_path / "another host"))
    other = Store.from_environment()
    assert other.artifacts.read(number, "program.json") == b"[1]"
    assert open_task("operator", other.jobs.get(job.id).settings).subject == "mine"


def test_any_file_system_of_fsspec_will_do(home):
    store = Store(home, artifacts_url="memory://bucket/forge")
    number = record(store, running_job(store), 5, files={"a": b"content"})
    assert store.artifacts.read(number, "a") == b"content"
    assert not (home / "artifacts").exists()


@pytest.mark.parametrize("url", ["relative/folder", "nonsense://user:hunter2@127.0.0.1/x"])
def test_a_bad_place_for_artifacts_is_refused(home, url):
    with pytest.raises(StoreError, match="KERNELFORGE_ARTIFACTS") as raised:
        Store(home, artifacts_url=url)
    assert "hunter2" not in str(raised.value)


def test_sqlite_on_a_network_file_system_gets_a_warning(home, monkeypatch, caplog):
    mount = namedtuple("Mount", "mountpoint fstype")
    mounts = [mount("/", "ext4"), mount(str(home.parent), "nfs4"), mount(f"{home}2", "ext4")]
    assert Store(home).warning is None
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    Store.from_environment()
    assert "network file system (nfs4)" in caplog.text
    assert "PostgreSQL" in caplog.text


@pytest.mark.slow
def test_a_store_is_copied_whole_and_goes_on(kernelforge, postgres, home, tmp_path):
    (tmp_path / "mine.py").write_text(path_of(ProblemSource(example="softmax")).read_text())
    kernelforge("optimize", "vliw", "--shape", "3,16,6", "--seconds", 1)
    source = Store(home)
    submit(source, "baselines", str(tmp_path / "mine.py"), {})
    source.telemetry.add(7, {source.telemetry.register("box", "GPU-0", {}): {"watts": 1.5}})
    busy = running_job(source)
    record(source, busy, 1)
    url, files = postgres.new_database(), str(tmp_path / "shared")
    assert "is in use" in kernelforge("copy-store", url).stderr
    source.jobs.end(busy, busy.state.STOPPED)

    before, copied = everything_in(source), kernelforge("copy-store", url, "--artifacts", files)
    assert "Copied 3 jobs" in copied.stdout, copied.stderr
    target = Store(tmp_path / "another host", url, files)
    assert everything_in(target) == before == everything_in(source)
    best = target.results.best_of_job(1).candidate_id
    assert target.artifacts.read(best, "program.json").startswith(b"[")
    assert str(target.home) in target.inputs.here(target.jobs.get(2).settings["problem_file"])
    assert record(target, running_job(target), 1) == len(before["candidates"]) + 1

    again = kernelforge("copy-store", url)
    assert (again.returncode, "already has" in again.stderr) == (2, True)


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_writers_ride_out_a_restart_and_write_each_record_once(shared_store, postgres, mode):
    store, written, ending = Store.from_environment(), [], threading.Event()
    job = running_job(store)

    def write():
        while not ending.is_set():
            written.append(record(store, job, len(written) + 1))

    (writer := threading.Thread(target=write)).start()
    try:
        eventually(lambda: written)
        postgres.stop(mode)
        with pytest.raises(StoreError, match="cannot use the store"):
            Store.from_environment()  # Only who has reached it before will wait.
        postgres.start()
        so_far = len(written)
        eventually(lambda: len(written) > so_far + 2)
    finally:
        ending.set()
        writer.join()
    assert [each.candidate_id for each in store.results.of_job(job.id)] == written


class Cable:
    """Passes a connection on, and breaks it at a commit: before the server hears it, or after."""

    def __init__(self, port):
        self.listener, self._port, self.cut = socket.create_server(("127.0.0.1", 0)), port, None
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = (
                    self.listener.accept()[0],
                    socket.create_connection(("127.0.0.1", self._port)),
                )
                for way, cut in ((ends, "before"), (ends[::-1], "after")):
                    threading.Thread(target=self._pass_on, args=(*way, cut), daemon=True).start()

    def _pass_on(self, source, target, cut):
        with suppress(OSError), source, target:
            while data := source.recv(65_536):
                if self.cut == cut and b"COMMIT" in data:
                    self.cut = None
                    source.shutdown(socket.SHUT_RDWR)
                    target.shutdown(socket.SHUT_RDWR)
                target.sendall(data)


@pytest.mark.parametrize("cut", ["before", "after"])
def test_a_commit_whose_answer_is_lost_counts_once(shared_store, postgres, monkeypatch, cut):
    cable = Cable(postgres.port)
    with cable.listener:
        url = make_url(shared_store).set(port=cable.listener.getsockname()[1])
        monkeypatch.setenv("KERNELFORGE_DB", str(url))
        store = Store.from_environment()
        job, cable.cut = running_job(store), cut
        number = record(store, job, 5)
        assert cable.cut is None
        assert [each.candidate_id for each in store.results.of_job(job.id)] == [number]

from storage.records import NewCandidate, Step
from storage.store import Store
from storage.transfer.exporting import Packer
from storage.transfer.importing import Unpacker
from tests.storage.test_store import record, running_job


def test_a_job_arrives_piece_by_piece_under_new_numbers(store, tmp_path):
    record(store, running_job(store), 99)
    there = Store(tmp_path / "there")
    sent = there.jobs.enqueue("train", "vliw", {}, runner="box:1")
    job = store.jobs.enqueue("train", "vliw", {}, runner="here:1")
    packer, unpacker = Packer(there, sent.id), Unpacker(store, job, " (far)")

    def send():
        for batch in packer.pack(there.jobs.attempts(sent.id)):
            unpacker.unpack(batch)

    parent = record(there, sent, 9, files={"a": b"first"})
    device = there.telemetry.register("box", "GPU-0", {"name": "Card"})
    there.telemetry.add(int(sent.heartbeat_at), {device: {"watts": 7}})
    there.telemetry.add(int(sent.heartbeat_at) - 60, {device: {"watts": 1}})
    send()
    child = record(there, sent, 8, NewCandidate("p", {"p": ""}, "d", "policy", parent))
    there.journal.log(sent.id, f"New best: 8 (candidate {child})")
    there.journal.measure(sent.id, 1, {"reward": 2})
    run = there.runs.take_over(sent, "mine", None)
    there.runs.add_step(sent, run, Step(sent.id, "grpo", 1, {"reward": 2}), [{"candidate": child}])
    for _ in range(2):
        send()

    first, second = store.results.of_job(job.id)
    assert (first.candidate_id, second.candidate_id, second.parent_id) == (2, 3, 2)
    assert store.artifacts.read(2, "a") == b"first"
    assert [each.text for each in store.journal.lines(job.id)] == ["New best: 8 (candidate 3)"]
    assert store.journal.latest_metrics(job.id) == {"reward": 2}
    (run,) = store.runs.newest(9, name="mine (far)")
    assert store.runs.completions(run.id, "grpo", 1) == [{"candidate": 3}]
    (device,) = store.telemetry.devices()
    assert [each["watts"] for each in store.telemetry.series([device.id], 0, 1)] == [7]
    assert [each.job_id for each in store.jobs.attempts_on("box (far)", 0, 9)] == [job.id]

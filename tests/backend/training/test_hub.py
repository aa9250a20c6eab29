"""Checkpoints, here and in a dataset repository."""

import pytest

from backend.runtime.errors import JobFailedError
from backend.training.checkpoints import Manifest, RunFolder
from backend.training.hub import Hub
from backend.training.options import AdminOptions
from tests.backend.training.stand_in_hub import REPO
from verification.core.errors import InputError

HUB = Hub(REPO, "runs/mine")


def saved(path, step, at=None, seed=1):
    run = RunFolder(path)
    (written := run.unfinished / "new" / "ref").mkdir(parents=True)
    (written / "weights").write_text(f"of step {step}")
    run.seal(written.parent, Manifest("base", "vliw", "plan", seed, step, at or 1000 + step))
    return run


def weights(run):
    return (run.latest / "ref/weights").read_text()


def test_a_half_written_checkpoint_never_counts_and_two_jobs_never_share_a_run(tmp_path):
    for step in (0, 9, 10):
        run = saved(tmp_path, step)
    (run.unfinished / "checkpoint-11").mkdir()
    assert (run.manifest.step, len(list(tmp_path.glob("step-*")))) == (10, 2)
    with run.alone():
        assert not run.unfinished.exists()
        with (
            pytest.raises(InputError, match="another job is training"),
            RunFolder(tmp_path).alone(),
        ):
            pass


def test_it_is_uploaded_to_a_private_repository_and_restored_elsewhere(hub_server, tmp_path):
    elsewhere = RunFolder(tmp_path / "b")
    assert "no checkpoint yet" in HUB.restore(elsewhere, print)
    run = saved(tmp_path / "a", 20)
    assert HUB.upload(run).startswith("Uploaded step 20")
    assert hub_server.created.get("private") or hub_server.created["visibility"] == "private"
    assert "already" in HUB.upload(run)
    assert HUB.restore(elsewhere, print).startswith("Restored step 20")
    assert (weights(elsewhere), elsewhere.manifest) == ("of step 20", run.manifest)


@pytest.mark.parametrize(("step", "at"), [(40, 1), (20, 9999), (10, 9999)])
def test_a_download_never_replaces_newer_work(hub_server, tmp_path, step, at):
    HUB.upload(saved(tmp_path / "a", 20))
    local = saved(tmp_path / "b", step, at)
    assert "no newer" in HUB.restore(local, print)
    assert weights(local) == f"of step {step}"


def test_a_failure_either_way_loses_nothing(hub_server, tmp_path):
    HUB.upload(saved(tmp_path / "a", 20))
    assert "step 20 already" in HUB.upload(behind := saved(tmp_path / "b", 5))
    hub_server.refuses_commits = True
    assert HUB.upload(ahead := saved(tmp_path / "a", 40)).startswith("Cannot upload")
    assert weights(ahead) == "of step 40"
    del hub_server.files["runs/mine/ref/weights"]
    assert HUB.restore(behind, print).startswith("Cannot restore")
    assert weights(behind) == "of step 5"
    with pytest.raises(JobFailedError, match="Cannot restore"):
        HUB.restore(RunFolder(tmp_path / "new"), print)


def test_another_run_in_the_same_folder_is_left_alone(hub_server, tmp_path):
    HUB.upload(saved(tmp_path / "a", 20))
    assert "another run" in HUB.upload(saved(tmp_path / "b", 40, seed=2))
    assert "another run" in HUB.restore(saved(tmp_path / "c", 5, seed=2), print)
    assert hub_server.commits == 1


def test_there_is_no_default_repository_and_one_needs_a_token(monkeypatch):
    assert Hub.configured(AdminOptions(), "run") is None
    monkeypatch.setenv("ADAPTER_DATASET_REPO", REPO)
    monkeypatch.setenv("ADAPTER_DATASET_SUBDIR", "/a/b/")
    monkeypatch.setattr("huggingface_hub.get_token", lambda: None)
    with pytest.raises(InputError, match="set HF_TOKEN"):
        Hub.configured(AdminOptions(), "run")
    monkeypatch.setattr("huggingface_hub.get_token", lambda: "made up")
    assert Hub.configured(AdminOptions(), "run") == Hub(REPO, "a/b")

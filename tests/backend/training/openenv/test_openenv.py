"""`kernelforge serve-env`, through OpenEnv's own client."""

import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from benchmarks.product import KERNELFORGE, running_product
from storage.records import JobState
from tests.helpers import LOOP, builder, eventually
from tests.pages import charts_of, open_page, text_of

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
pytestmark = pytest.mark.slow

SERVE = KERNELFORGE, "serve-env", "vliw", "--shape", "3,16,6"


def client(url):
    from openenv.core.generic_client import GenericEnvClient

    return GenericEnvClient(base_url=url).sync()


def play(url, actions):
    with client(url) as env:
        return [env.reset(), *map(env.step, actions)]


def test_several_clients_play_at_once_and_the_monitor_shows_it(home, store):
    right, wrong = {"code": LOOP}, {"cuda_code": builder("pass")}
    scripts = [
        [wrong, right, wrong],
        [{"code": f"So:\n```python\n{LOOP}\n```"}],
        [{"code": " "}] * 3,
    ]
    with running_product(home, (*SERVE, "--port")) as server, ThreadPoolExecutor() as pool:
        mended, left, empty = pool.map(lambda actions: play(server.url, actions), scripts)
        with client(server.url) as env:
            with pytest.raises(RuntimeError, match="Invalid message"):
                env.step({"source": LOOP})
            assert [env.step({"code": ""}).done for _ in range(3)] == [False, False, True]
            with pytest.raises(RuntimeError, match="call reset"):
                env.step(right)
        foreign = {"Origin": "http://example.invalid"}
        assert httpx.post(f"{server.url}/reset", headers=foreign).status_code == 403
        eventually(lambda: store.jobs.get(1).message == "4 episodes so far")
    assert (server.process.returncode, store.jobs.get(1).state) == (0, JobState.STOPPED)

    opening, first, second, last = (each.observation for each in mended)
    assert ("build_kernel" in opening["text"], opening["turn"]) == (True, 0)
    assert (opening["hardware"]["device"], opening["baselines"][0]["unit"]) == (
        "simulator",
        "cycles",
    )
    assert (first["verdict"]["status"], second["verdict"]["status"]) == ("incorrect", "correct")
    assert second["text"].startswith("Correct.")
    assert last["best_reward"] == mended[2].reward > mended[3].reward
    assert [each.done for each in mended] == [False, False, False, True]
    assert (left[1].reward, left[1].done) == (mended[2].reward, False)
    assert "the code is empty" in empty[1].observation["text"]
    assert len(store.results.of_job(1)) == 4

    app = open_page("/training")
    assert {each.label: each.value for each in app.metric}["Episodes"] == "4"
    assert "episode" in str(charts_of(app)["Reward"]["layout"])
    assert ", reward " in text_of(app)


def test_the_top_reward_ends_an_episode_and_a_password_keeps_others_out(
    home, kernelforge, tmp_path, monkeypatch
):
    refused = kernelforge(*SERVE[1:], "--host", "0.0.0.0")
    assert (refused.returncode, "KERNELFORGE_PASSWORD" in refused.stderr) == (2, True)

    target = "from verification.tasks.vliw import shape; shape.TARGET_CYCLES = 10**6"
    (tmp_path / "sitecustomize.py").write_text(target)  # One that the plain loop meets.
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("KERNELFORGE_PASSWORD", "open-sesame")
    with running_product(home, (*SERVE[:3], "--turns", "5", "--port")) as server:
        assert httpx.get(f"{server.url}/schema", auth=("", "wrong")).status_code == 401
        with pytest.raises(ConnectionError):
            play(server.url, [])
        _, step = play(server.url.replace("//", "//me:open-sesame@"), [{"code": LOOP}])
    assert (step.done, step.observation["turn"], step.observation["max_turns"]) == (True, 1, 5)

"""The Training Monitor."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.product import UP_WITHOUT_WORKER
from storage.records import Stage, Step
from tests.dashboard.locators import headline
from tests.helpers import eventually, submit
from tests.pages import after_its_jobs, charts_of, click, enter, open_page, rerun, text_of

pytestmark = pytest.mark.slow


def test_train_stop_go_on_and_compare(tiny_model, worker, store):
    def lines_of(chart):
        return [each.get("name") for each in charts_of(app)[chart]["data"]]

    app = open_page("/training")
    assert "No training run yet" in text_of(app)
    quick = {"Warm steps": "2", "Eval samples": "4", "Chunk steps": "99", "Count": "3"}
    click(enter(app, {"Model": str(tiny_model), "Shape": "3,16,6"} | quick), "Start training")
    eventually(lambda: sum(each.stage == Stage.GRPO for each in store.runs.steps(1)) > 1, 240)
    text = text_of(rerun(app))
    assert re.fullmatch(r"\d\.\d\d", app.metric[0].value)
    assert "smoothed" in lines_of("Reward")
    assert "Parsed" in str(charts_of(app)["Funnel"])
    assert "Trainable: 16,384" in text
    assert ("correct, reward" in text, "vectorize" in text) == (True, True)
    text = text_of(after_its_jobs(click(app, "Stop"), store))
    assert "Job 1 is stopped. vliw-plan is saved at step" in text

    text = text_of(after_its_jobs(click(enter(app, {"Chunk steps": "1"}), "Next chunk"), store))
    assert ("Mean reward of fresh samples" in text, "Job 2 is finished" in text) == (True, True)
    after_its_jobs(click(enter(app, {"Name": "second"}), "Start training"), store)
    assert "Job 3 is finished" in text_of(app)
    enter(app, {"Runs": ["second", "vliw-plan"]})
    assert {"second: smoothed", "vliw-plan: smoothed"} <= {*lines_of("Reward")}

    after_its_jobs(click(app, "Generate training data"), store)
    assert "Training data: 3 verified examples" in text_of(app)


def test_new_steps_are_drawn_with_no_reload(page, serve, store):
    job = submit(store, "script", "vliw", {}, run_here=True)
    run = store.runs.take_over(job, "watched", 0)
    with serve(UP_WITHOUT_WORKER) as product:
        page.goto(f"{product.url}/training")
        for number, (reward, shown) in enumerate(((0.5, r"^0\.50$"), (9, r"^[1-9]")), 1):
            store.jobs.heartbeat(job, elapsed_seconds=1, progress=0, message="")
            store.runs.add_step(job, run, Step(job.id, Stage.GRPO, number, {"reward": reward}), [])
            expect(headline(page)).to_have_text(re.compile(shown))
        expect(page.get_by_role("figure", name="Reward", exact=True)).to_contain_text("smoothed")

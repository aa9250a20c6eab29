"""What the Inspector says of a GPU kernel."""

import json

import pytest

from tests.pages import button_of, charts_of, open_page, rerun, text_of
from verification.tasks.wcc.levels import preset

pytestmark = pytest.mark.slow


def heat_of(app):
    return [x.proto.body for x in app.get("html") if 'class="source-heat"' in x.proto.body]


def test_kernels_stand_side_by_side_with_their_lines_costs(kernelforge, warm_home, tmp_path, store):
    def judged(text, *flags):
        (tmp_path / "kernel.cu").write_text(text)
        brief = "--epsilon", "0.5", "--graph-size", "1000", "--json"
        return json.loads(kernelforge("eval", "wcc", "kernel.cu", *brief, *flags).stdout)["metrics"]

    first = judged(preset("baseline").text)["estimate"]
    judged(preset("ecl_cc").text)
    app = open_page("/inspector?task=wcc&candidate=1")
    assert first["hints"][0]["message"] in text_of(app)
    assert heat_of(app)[0].count(" hottest") == 1
    assert charts_of(app).keys() == {"Limits", "Roofline"}
    assert text_of(app).count("L2 hit rate") == 2

    button_of(app, "Estimate those that are missing").click()
    rerun(app)
    assert len(store.jobs.newest(9, active=True)) == 3

    app = open_page("/inspector?task=wcc&candidate=1&beside=2")
    assert ["line changed" in each for each in heat_of(app)] == [True, True]
    assert "What changed" in text_of(app)
    assert {"candidate 1", "candidate 2"} < {
        each.get("name") for each in charts_of(app)["Roofline"]["data"]
    }

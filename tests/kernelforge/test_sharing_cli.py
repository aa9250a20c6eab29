"""`report`, `recheck`, and a job's way to another store."""

import json
import shlex
from html import unescape

import pytest
from sqlalchemy import update

from storage import schema
from tests.helpers import LOOP

pytestmark = pytest.mark.slow

SMALL = "--shape", "3,16,6"
HOSTILE = "<img src=http:x onerror=alert(1)>"


def test_a_report_stands_alone_keeps_text_as_text_and_reproduces(kernelforge, tmp_path, browser):
    name = f"{HOSTILE}.py"
    (tmp_path / name).write_text(f"# </script>{HOSTILE}\n{LOOP}")
    kernelforge("optimize", "vliw", *SMALL, "--seconds", 2)
    verdict = json.loads(kernelforge("eval", "vliw", name, *SMALL, "--as", "<Me>", "--json").stdout)
    assert kernelforge("report", 9).returncode == 2
    assert kernelforge("report", 1).returncode == 0
    kernelforge("report", 1, "--with-code", "--out", "full.html")
    kernelforge("report", 2, "--with-code")
    plans = [
        "&#34;schedule&#34;" in (tmp_path / x).read_text() for x in ("job-1.html", "full.html")
    ]
    assert plans == [False, True]
    assert ", by &lt;Me&gt;." in (tmp_path / "job-2.html").read_text()

    with browser.new_page() as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", asked.append)
        for job, words in ((1, "best so far"), (2, "random inputs passed")):
            page.goto((tmp_path / f"job-{job}.html").as_uri())
            page.get_by_text(words).first.wait_for()
        assert (len(asked), page.locator("img").count()) == (2, 0)
        command = unescape(page.locator("pre").first.inner_text())
    again = json.loads(kernelforge(*shlex.split(command)[1:], "--json").stdout)
    assert (again["seed"], again["metrics"]) == (verdict["seed"], verdict["metrics"])


def test_a_recheck_keeps_both_verdicts_and_unranks_a_false_one(kernelforge, store, tmp_path):
    assert kernelforge("recheck").returncode == 2
    (tmp_path / "loop.py").write_text(LOOP)
    (tmp_path / "idle.json").write_text('[{"flow": [["halt"]]}]')
    for name in ("loop.py", "idle.json"):
        kernelforge("eval", "vliw", name, *SMALL)
    # As a verifier with a hole would have recorded it.
    fooled = store.results.verdict(1) | {"metrics": {"cycles": 1}, "verifier_version": 0}
    with store.database.write() as connection:
        change = update(schema.verdicts).filter_by(candidate_id=2)
        connection.execute(change.values(status="correct", objective=1, data=fooled))

    ran = kernelforge("recheck")
    assert (ran.returncode, "status correct → incorrect" in ran.stdout) == (1, True)
    assert store.results.verdict(2) == fooled | {"overturned": True}
    kernelforge("report", 2)
    assert "but overturned by a recheck" in (tmp_path / "job-2.html").read_text()
    assert [each.status for each in store.results.children(2, "recheck")] == ["incorrect"]
    assert [each.candidate_id for each in store.results.fastest("vliw", "3,16,6", 9)] == [1]

    ran = kernelforge("recheck", 1, "--json")
    (row,) = json.loads(ran.stdout)["rechecked"]
    assert (ran.returncode, row["candidate"], row["changes"]) == (0, 1, [])
    assert row["before"]["seed"] != row["after"]["seed"]


def test_an_imported_verdict_is_ranked_once_it_is_rechecked(kernelforge, tmp_path, monkeypatch):
    from storage.store import Store

    (tmp_path / "loop.py").write_text(LOOP)
    kernelforge("eval", "vliw", "loop.py", *SMALL)
    kernelforge("jobs", "export", 1)
    monkeypatch.setenv("KERNELFORGE_HOME", str(tmp_path / "laptop"))
    refused = kernelforge("jobs", "import", "loop.py")
    assert (refused.returncode, "is no recording" in refused.stderr) == (2, True)
    assert json.loads(kernelforge("jobs", "import", "job-1.forge", "--json").stdout) == {"job": 1}
    assert json.loads(kernelforge("jobs", "show", 1, "--json").stdout)["best"]["imported"]
    assert [kernelforge("recheck", each).returncode for each in ("--all", 1)] == [2, 0]
    ranked = Store.from_environment().results.fastest("vliw", "3,16,6", 9)
    assert [(each.candidate_id, each.parent_id) for each in ranked] == [(2, 1)]

"""SARIF, JUnit, baselines, folders of entries, and what runs on GitHub."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from sarif_pydantic import Sarif

from backend.check.sources import CheckSources
from backend.leaderboard import leaderboard_of
from kernelforge.ci.baseline import Baseline
from kernelforge.ci.case import Case
from kernelforge.ci.junit import junit_of
from kernelforge.ci.sarif import sarif_of
from kernelforge.cli.ci import CiReports
from tests.helpers import BASELINE, LOOP, builder
from verification.core.errors import InputError

ROOT = Path(__file__).parents[2]
SMALL = "--shape", "3,16,6"
CORRECT = {"status": "correct", "message": "fine", "variant": "v", "metrics": {"cycles": 100}}


def marks_in(sarif):
    (run,) = Sarif.model_validate_json(sarif).runs
    places = ((each, each.locations[0].physical_location) for each in run.results)
    return [
        (x.rule_id, x.level, at.artifact_location.uri, at.region.start_line) for x, at in places
    ]


@pytest.mark.slow
def test_the_action_shows_a_race_on_both_lines(tmp_path, warm_home):
    (source := tmp_path / "my src/a.cu").parent.mkdir()
    source.write_text(CheckSources().starters()["A race between streams"].text)
    (tmp_path / ".git").mkdir()
    (tmp_path / "kernelforge").symlink_to(sys.prefix)
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    given = {"ARGUMENTS": "check 'my src/a.cu' -- $(unseen)", "BASELINE": "", "MAX_SLOWDOWN": "2%"}
    given |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(tmp_path / "outputs")}
    assert step["env"].keys() <= given.keys()
    ran = subprocess.run(["bash", "-ec", step["run"]], cwd=tmp_path, env=os.environ | given)
    lines = (each.split("=") for each in (tmp_path / "outputs").read_text().splitlines())
    written = {kind: Path(path).read_text() for kind, path in lines}
    assert (ran.returncode, json.loads(written["json"])["status"]) == (1, "faulty")
    races = {each[1:] for each in marks_in(written["sarif"]) if each[0] == "race"}
    assert races == {("error", "my%20src/a.cu", line) for line in (2, 4)}
    assert ElementTree.fromstring(written["junit"]).find(".//failure").get("type") == "race"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflows_pass_actionlint(tmp_path):
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".git").mkdir()
    documented = (ROOT / "docs/ci.md").read_text().partition("```yaml\n")[2].partition("```")[0]
    (tmp_path / ".github/workflows/documented.yml").write_text(documented)
    ran = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, "")


@pytest.mark.slow
def test_a_folder_of_entries_is_judged_ranked_and_compared(kernelforge, tmp_path, store):
    (team := tmp_path / "entries/=1+1").mkdir(parents=True)
    (team / "main.py").write_text(f"import helper\n{BASELINE}")
    (team / "helper.py").write_text("")
    (team.parent / "quick.py").write_text(LOOP)
    (team.parent / "broken.py").write_text(builder("print('\\0'); self.instrs = nothing"))
    (team.parent / "._quick.py").write_bytes(b"\0")
    ran = kernelforge("eval", "vliw", "entries", *SMALL, "--json", "--sarif", "s", "--junit", "j")
    rows = [(x["place"], x["name"], x["status"]) for x in json.loads(ran.stdout)["results"]]
    assert rows == [
        (1, "quick", "correct"),
        (2, "=1+1", "correct"),
        (None, "broken", "build_error"),
    ]
    assert ran.returncode == 1
    assert [x.name for x in leaderboard_of(store, "vliw", "3,16,6").entries] == ["quick", "=1+1"]
    assert marks_in((tmp_path / "s").read_text()) == [
        ("build_error", "error", "entries/broken.py", 3)
    ]
    counts = ElementTree.parse(tmp_path / "j").getroot().attrib
    assert counts == {"tests": "3", "failures": "1", "errors": "0"}

    (tmp_path / "old.json").write_text(json.dumps(json.loads(ran.stdout)["results"][0]), "utf-16")
    ran = kernelforge(
        "eval", "vliw", team / "main.py", *SMALL, "--baseline", "old.json", "--as", "x"
    )
    assert (ran.returncode, ran.stdout[:7], "where 2% is allowed" in ran.stderr) == (
        1,
        "correct",
        True,
    )
    assert store.jobs.newest(1)[0].settings["author"] == "x"


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"metrics": {"cycles": 105}}, 0),
        ({"metrics": {"cycles": 106}}, 1),
        ({"metrics": {"cycles": 1}, "variant": "another"}, 3),
        ({"metrics": {"estimated_microseconds": 1}}, 3),
        ({"metrics": {}}, 3),
        ({"status": "incorrect"}, 1),
    ],
)
def test_only_like_results_are_compared(tmp_path, change, code):
    (old := tmp_path / "old.json").write_text(json.dumps(CORRECT))
    case = Case("k", Path("k.py"), CORRECT | change)
    assert CiReports(None, None, old, "5%").conclude([case]) == code


@pytest.mark.parametrize("text", ["", "[]", "3", '{"results": [1]}', '{"status": "incorrect"}'])
def test_a_baseline_that_is_of_no_use_is_refused_at_once(tmp_path, text):
    (old := tmp_path / "old.json").write_text(text)
    with pytest.raises(InputError, match=r"old\.json"):
        Baseline(old, 0)


def test_what_was_not_evaluated_is_no_finding():
    cases = [Case("<k>", Path("k.py"), {"status": "not_evaluated", "message": "no nvcc\x1b"})]
    (run,) = json.loads(sarif_of(cases))["runs"]
    assert (run["results"], run["invocations"][0]["executionSuccessful"]) == ([], False)
    test = ElementTree.fromstring(junit_of(cases)).find(".//testcase")
    assert (test.get("name"), test[0].tag) == ("<k>", "error")

"""The real product in a real browser."""

import json
import re
import shutil
import signal
import subprocess
import sysconfig
import venv
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.browser import type_code
from storage.records import JobState
from tests.dashboard.locators import (
    button,
    change_setting,
    chart_layout,
    editor,
    expect_code,
    fill,
    headline,
    history_row,
    problems,
    verdict,
)
from tests.helpers import BASELINE, LOOP, eventually, is_alive

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PRIMARY_COLOUR = "rgb(0, 114, 178)"


def wait_until_below_the_target(page):
    below_1363 = re.compile(r"^(\d{3}|1,[0-2]\d\d|1,3[0-5]\d|1,36[0-2]) cycles$")
    expect(headline(page)).to_have_text(below_1363, timeout=240_000)


def test_edit_reject_optimize_and_watch_the_count_fall(page, serve, store):
    with serve() as product:
        page.goto(f"{product.url}/live")
        page.evaluate("window.neverReloaded = true")
        expect(page.get_by_text("No verified result yet")).to_be_visible()
        expect_code(page, BASELINE)
        expect(page.locator(".ace_keyword").first).to_have_text("import")

        wrong = BASELINE.replace('("^", value, value, node)', '("|", value, value, node)')
        type_code(page, wrong)
        button(page, "Evaluate").click()  # At once: the click must carry the last keystroke.
        expect(verdict(page)).to_contain_text(re.compile(r"incorrect.*item 0: expected \d+, got"))

        change_setting(page, "Seconds", "600")
        button(page, "Start optimization").dblclick(delay=80)
        wait_until_below_the_target(page)
        assert [job.kind for job in store.jobs.newest(9)] == ["optimize", "evaluate"]
        assert chart_layout(page, "yaxis.type") == "log"
        assert chart_layout(page, "shapes.map(line => line.y0)") == [147_734, 1363]

        # The results that keep coming disturb neither a zoom, nor typing, nor an opened row.
        area = page.locator(".nsewdrag").bounding_box()
        page.mouse.move(area["x"] + 100, area["y"] + 100)
        page.mouse.down()
        page.mouse.move(area["x"] + 300, area["y"] + 300, steps=4)
        page.mouse.up()
        page.wait_for_function(
            "document.querySelector('.js-plotly-plot').layout.xaxis.autorange === false"
        )
        zoom = chart_layout(page, "xaxis.range")
        page.locator(".ace_content").click(force=True)
        page.keyboard.press("Control+End")
        page.keyboard.type("if x:\npass", delay=150)
        history_row(page, 3).hover()
        aimed_at = history_row(page, 3).get_attribute("data-id")
        page.locator(f"tr[data-id='{aimed_at}']").click()
        evaluated = page.get_by_test_id("stMetricValue").last
        for _ in range(2):
            expect(evaluated).not_to_have_text(evaluated.inner_text())
        assert chart_layout(page, "xaxis.range") == zoom
        expect(
            page.get_by_role("heading", name=f"Candidate {aimed_at}", exact=True)
        ).to_be_visible()
        expect_code(page, wrong + "if x:\n    pass")

        # A double click that a busy machine delivers late zooms out, and that lasts as well.
        page.locator(".nsewdrag").dblclick(delay=300, force=True)
        for _ in range(2):
            expect(evaluated).not_to_have_text(evaluated.inner_text())
        assert chart_layout(page, "xaxis.autorange")
        assert chart_layout(page, "yaxis.autorange")

        button(page, "Stop").click()
        expect(page.get_by_text("Job 2 stopped after")).to_be_visible()
        best = store.results.best_of_job(2)
        expect(headline(page)).to_have_text(f"{best.objective:,.0f} cycles")
        page.get_by_text("Speedup", exact=True).last.click()
        expect(page.get_by_role("figure", name="Speedup chart")).to_contain_text("108.4×")
        page.get_by_text("Comparison", exact=True).click()
        expect(page.get_by_role("figure", name="Comparison chart")).to_contain_text("Best of job 2")

        page.get_by_text("Fastest", exact=True).click()
        expect(history_row(page, 0)).to_have_attribute("data-id", str(best.candidate_id))
        history_row(page, 0).click()
        expect(page).to_have_url(re.compile(rf"candidate={best.candidate_id}\b"))
        expect(page.get_by_test_id("stCode").first).to_contain_text('"vectorize": true')
        page.get_by_role("tab", name="Difference from parent").click()
        expect(page.get_by_text(f"plan.json (candidate {best.parent_id})")).to_be_visible()
        button(page, "Export").click()
        with page.expect_download() as download:
            button(page, "program.json").click()
        assert len(json.loads(Path(download.value.path()).read_text())) == best.objective
        expect(
            page.get_by_text(re.compile(r"by the search, from the built-in plan"))
        ).to_be_visible()
        expect(page.get_by_text("The code that it was given is incorrect")).to_be_visible()
        page.keyboard.press("Escape")
        button(page, "Open in the editor").first.click()
        expect_code(page, re.compile('"vectorize": true'))
        assert page.evaluate("window.neverReloaded")


def edit_with_the_keyboard(page):
    """It leaves the text `# mine`."""
    expect(page.locator(".ace_keyword").first).to_be_visible()  # The language has been loaded.
    type_code(page, "yours")
    page.keyboard.press("Control+h")
    page.get_by_placeholder("Search for").fill("yours")
    expect(page.locator(".ace_search_counter")).to_contain_text("of 1")
    page.get_by_placeholder("Replace with").fill("my line")
    page.locator("[action=replaceAll]").click()
    expect(page.get_by_placeholder("Replace with")).to_be_focused()  # Ace does that on a timer.
    page.keyboard.press("Escape")
    expect(editor(page)).to_be_focused()
    page.keyboard.press("Control+/")
    expect_code(page, "# my line")
    page.keyboard.press("Control+z")
    expect_code(page, "my line")
    button(page, "Vim").click()
    expect(page.locator(".ace_editor.normal-mode")).to_be_visible()
    editor(page).focus()
    page.keyboard.type("0c3l# m")
    page.keyboard.press("Escape")
    page.keyboard.type("lx")
    button(page, "Vim").click()


def test_files_come_and_go_and_no_edit_is_lost(page, serve, store):
    with serve() as product:
        page.goto(f"{product.url}/live")
        edit_with_the_keyboard(page)
        expect_code(page, "# mine")
        page.reload()
        expect_code(page, "# mine")
        button(page, "Examples").click()
        page.get_by_text("Scalar loop (snippet)").click()
        expect_code(page, LOOP)
        button(page, "Restore my edits").click()
        expect_code(page, "# mine")

        main = (
            "from base import KernelBuilder\nraise ValueError('![x](http://127.0.0.1:9/x) <b>')\n"
        )
        files = {
            "base.py": BASELINE.encode("utf-16"),
            "main.py": main.replace("\n", "\r\n").encode("utf-8-sig"),
        }
        button(page, "Upload").click()
        page.locator("input[type=file]").set_input_files(
            [
                {"name": name, "mimeType": "text/plain", "buffer": data}
                for name, data in files.items()
            ]
        )
        expect_code(page, main)
        page.keyboard.press("Escape")
        button(page, "Evaluate").click()
        expect(verdict(page)).to_contain_text(
            "main.py, line 2: ValueError: ![x](http://127.0.0.1:9/x) <b>"
        )

        page.reload()  # Its name, the module beside it and its parent come back with the text.
        expect(page.get_by_role("tablist", name="Files")).to_have_text("main.pybase.py")
        type_code(page, mended := "from base import KernelBuilder\n")
        with page.expect_download() as download:
            button(page, "Save").click()
        assert (download.value.suggested_filename, Path(download.value.path()).read_text()) == (
            "main.py",
            mended,
        )
        page.get_by_role("tab", name="base.py").click()
        page.get_by_role("tab", name="base.py").click()  # A second click renames it.
        fill(page, "File name", "other.py")
        page.keyboard.press("Control+Enter")
        expect(verdict(page)).to_contain_text("No module named 'base'")
        eventually(lambda: set(store.results.candidate(2).files) == {"main.py", "other.py"})
        page.get_by_role("tab", name="other.py").click()
        fill(page, "File name", "base.py")
        page.get_by_role("tab", name="main.py").click()
        button(page, "Evaluate").click()
        expect(verdict(page)).to_contain_text("147,734 cycles")
        assert store.results.candidate(3).parent_id == 2

        type_code(page, '{"vectorize": true}')
        expect(page.get_by_role("tablist", name="Files")).to_have_text("plan.jsonbase.py")
        expect(verdict(page)).to_contain_text("Candidate 3, main.py. Out of date")
        expect(problems(page)).to_contain_text("Out of dateCandidate 3: correct")
        second = page.context.new_page()
        second.goto(f"{product.url}/live")
        expect_code(second, '{"vectorize": true}')
        second.close()
        change_setting(page, "Shape", "3,16")
        expect(page.get_by_text("shape must be height,batch,rounds").first).to_be_visible()


@pytest.mark.cold_start
def test_jobs_outlive_the_browser_and_ctrl_c_ends_everything(page, serve, store):
    with serve() as product:
        visitor = page.context.new_page()
        visitor.goto(f"{product.url}/jobs")
        button(visitor, "Start optimization").click()
        eventually(lambda: store.jobs.newest(1))
        visitor.close()
        eventually(lambda: len(store.results.of_job(1)) > 1)

        page.goto(f"{product.url}/jobs?job=1")
        expect(page.locator(".st-key-log")).to_contain_text("New best")
        expect(page.get_by_text("Workers: ok")).to_be_visible()
        button(page, "Stop").click()
        expect(page.locator(".st-key-job_header")).to_contain_text("stopped")
        button(page, "Resume").click()
        expect(page.locator(".st-key-log")).to_contain_text("Resumed on")
        page.goto("about:blank")

        family = psutil.Process(product.process.pid).children(recursive=True)
        listening = {
            each.laddr.ip
            for child in family
            for each in child.net_connections()
            if each.status == "LISTEN"
        }
        assert listening == {"127.0.0.1"}
        product.process.send_signal(signal.SIGINT)
        assert product.process.wait(30) == 0
        eventually(lambda: not any(map(is_alive, family)), 10)
        assert store.jobs.get(1).state is JobState.INTERRUPTED


def bare_environment(folder):
    """A virtual environment that sees the installed libraries, but not the checkout."""
    venv.create(folder, symlinks=True)
    libraries = next(folder.glob("lib/python*/site-packages"))
    (libraries / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin" / "python"


def copy_of_the_checkout(folder):
    unwanted = shutil.ignore_patterns(".git", ".venv*", "__pycache__", ".*_cache", "dist", ".tools")
    return shutil.copytree(ROOT, folder, ignore=unwanted)


def lend_numbas_code(packages):
    """Or each process would compile it anew. Numba knows a source by its size and time."""
    for name in ("backend", "verification"):
        for built in (ROOT / name).rglob("__pycache__/*.nb[ic]"):
            source = built.parents[1] / f"{built.name.partition('.')[0]}.py"
            if source.exists():
                shutil.copystat(source, copy := packages / source.relative_to(ROOT))
                (copy.parent / "__pycache__").mkdir(exist_ok=True)
                shutil.copy(built, copy.parent / "__pycache__")


def test_plain_streamlit_run_offers_to_start_a_worker(page, serve, tmp_path):
    python = bare_environment(tmp_path / "environment")
    command = [
        python,
        "-m",
        "streamlit",
        "run",
        "dashboard/app.py",
        "--server.headless=true",
        "--server.port",
    ]
    with serve(command, cwd=ROOT) as product:
        page.goto(f"{product.url}/live")
        expect(page.get_by_text("No worker is running")).to_be_visible()
        type_code(page, LOOP)
        button(page, "Evaluate").click()
        expect(verdict(page)).to_contain_text("queued")
        button(page, "Start a worker").click()
        expect(verdict(page)).to_contain_text("120,594 cycles")
        expect(page.get_by_text("No worker is running")).to_be_hidden()
        family = psutil.Process(product.process.pid).children(recursive=True)
    eventually(lambda: not any(map(is_alive, family)), 20)


def test_a_copy_from_a_wheel_or_git_runs_the_main_job_in_its_theme(page, serve, tmp_path):
    checkout = copy_of_the_checkout(tmp_path / "checkout")
    pythons = [bare_environment(tmp_path / name) for name in ("from_wheel", "from_git")]
    python, offline = pythons[0], ["--quiet", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([python, "-m", "pip", "wheel", *offline, "-w", tmp_path, checkout], check=True)
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        subprocess.run([*git, *step], check=True)
    installed, targets = [], (next(tmp_path.glob("*.whl")), f"git+{checkout.as_uri()}")
    for each, target in zip(pythons, targets, strict=True):
        install = [
            each,
            "-m",
            "pip",
            "install",
            *offline,
            "--no-compile",
            "--ignore-installed",
            target,
        ]
        subprocess.run(install, check=True)
        record = next(each.parents[1].glob("lib/*/site-packages/*.dist-info/RECORD")).read_text()
        installed.append({x for x in record.splitlines() if not re.match(r"\.\.|.*dist-info", x)})
    assert installed[0] == installed[1]  # The same files by their hashes, so one stands for both.
    shutil.rmtree(checkout)
    lend_numbas_code(next(python.parents[1].glob("lib/*/site-packages")))
    (tmp_path / "storage.py").write_text("raise SystemExit('the user\\'s file ran')")

    command = [python.with_name("kernelforge"), "--no-browser", "--port"]
    with serve(command, cwd=tmp_path) as product:
        page.goto(f"{product.url}/live")
        expect(button(page, "Start optimization")).to_have_css("background-color", PRIMARY_COLOUR)
        button(page, "Evaluate").click()
        expect(verdict(page)).to_contain_text("147,734 cycles")
        change_setting(page, "Shape", "3,16,6")
        button(page, "Start optimization").click()
        expect(headline(page)).to_have_text(re.compile(r"^\d{2,3} cycles$"))  # Vectorized.

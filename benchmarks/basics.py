"""The VLIW task, through the real command, worker and page, each on an empty store."""

import json
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Page

from backend.service.request import Request
from backend.service.service import Service
from benchmarks.browser import open_browser, type_code
from benchmarks.commands import median_seconds, run_command, seconds_of
from benchmarks.figure import Figure
from benchmarks.product import KERNELFORGE, environment_for, running_product
from kernelforge import evaluate
from storage.records import JobState
from storage.store import Store
from verification.tasks.vliw.task import starters

_VERIFIED_CYCLES = 1300


def measure_basics(folder: Path) -> Iterator[Figure]:
    yield Figure("kernelforge --help", median_seconds(partial(run_command, folder, "--help")), 0.5)
    best = folder / "best.json"
    summary = run_command(
        folder, "optimize", "vliw", "--seconds", "60", "--json", "--out", str(best)
    )
    cycles = json.loads(summary)["best"]["metrics"]["cycles"]
    yield Figure("optimize vliw --seconds 60", cycles, 1101, "cycles")
    program = _lengthened(json.loads(best.read_text()))
    yield Figure(
        "Verify 1,300 cycles on 459 inputs", median_seconds(partial(_verify, program)), 0.3
    )
    yield from _on_the_page(folder / "page", program)
    yield from _on_a_worker(folder / "worker")


def _lengthened(bundles: list[object]) -> str:
    """The search's program is shorter than the target is set for, so full bundles are added."""
    filler = {
        "valu": [["+", 0, 0, 0]] * 6,
        "alu": [["+", 8, 8, 8]] * 12,
        "load": [["const", 9, 0]] * 2,
    }
    lengthened = bundles + [filler] * (_VERIFIED_CYCLES - len(bundles))
    return "[" + ",\n".join(map(json.dumps, lengthened)) + "]"


def _verify(program: str) -> None:
    verdict = evaluate("vliw", program)
    assert verdict.correct, verdict.message


def _on_the_page(home: Path, program: str) -> Iterator[Figure]:
    baseline = starters()["Scalar baseline"].text
    with running_product(home) as product, open_browser() as browser:
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.goto(f"{product.url}/live")
        for name, source in (("the baseline", baseline), ("1,300 cycles", program)):
            type_code(page, source)
            seconds = median_seconds(partial(_click_to_verdict, page), pause=1)
            yield Figure(f"Evaluate to verdict on the page: {name}", seconds, 2)


def _click_to_verdict(page: Page) -> None:
    """Until the page shows a correct verdict with another seed than before."""
    seed = (
        "document.querySelector('.st-key-verdict')?.innerText.match(/correct.*?seed (\\d+)/s)?.[1]"
    )
    before = page.evaluate(seed)
    page.get_by_role("button", name="Evaluate").click()
    page.wait_for_function(f"before => ({seed} ?? before) !== before", arg=before, polling=50)


def _on_a_worker(home: Path) -> Iterator[Figure]:
    store = Store(home)
    job = Service(store).submit(Request("optimize", "vliw", {"seconds": 600}))

    def wait_for(state: JobState) -> None:
        while store.jobs.get(job.id).state is not state:
            time.sleep(0.02)

    with subprocess.Popen([KERNELFORGE, "worker"], env=environment_for(home)) as worker:
        try:
            delays = []
            for running_seconds in (0.2, 1, 2.5, 5):
                wait_for(JobState.RUNNING)
                time.sleep(running_seconds)
                store.jobs.stop(job.id)
                delays.append(seconds_of(partial(wait_for, JobState.STOPPED)))
                store.jobs.resume(job.id)
            yield Figure("Stop to stopped, the slowest of 4", max(delays), 2)
            wait_for(JobState.RUNNING)
        finally:
            worker.kill()
    yield Figure(
        "Killed worker to interrupted", seconds_of(partial(wait_for, JobState.INTERRUPTED)), 30
    )

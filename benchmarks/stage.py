"""What a presenter waits for, from an empty store."""

import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.browser import open_browser, type_code
from benchmarks.commands import seconds_of
from benchmarks.figure import Figure
from benchmarks.product import running_product
from storage.store import Store

_DOWNLOADS, _OPENING_SECONDS = 50, 5
_KERNEL = "__global__ void k(int* out) {{ *out = missing{}; }}\nint main() {{}}\n"


def measure_stage(home: Path) -> Iterator[Figure]:
    with running_product(home) as product, open_browser() as browser:
        tabs = browser.new_context(viewport={"width": 1280, "height": 720})
        tabs.set_default_timeout(120_000)
        page, store = tabs.new_page(), Store(home)
        page.goto(product.url)
        time.sleep(_OPENING_SECONDS)
        page.get_by_role("button", name="Run the demo").click()
        clicked, card = time.monotonic(), page.locator(".st-key-best_vliw")
        card.get_by_text("cycles").first.wait_for()
        yield Figure("The demo's first point", time.monotonic() - clicked, 5)
        while not (best := store.results.best_of_job(1)) or (best.objective or 0) >= 1000:
            time.sleep(0.2)
        yield Figure("The demo is below 1,000 cycles", time.monotonic() - clicked, 60)

        others = [tabs.new_page() for _ in range(2)]
        for each in others:
            each.goto(f"{product.url}/live")  # They refresh for as long as the search runs.
        page.goto(f"{product.url}/live")
        failures = sum(_fails_to_download(page) for _ in range(_DOWNLOADS))
        yield Figure(f"Downloads that fail, of {_DOWNLOADS} with three tabs open", failures, 1, "")

        for each in others:
            each.close()
        for job in store.jobs.newest(9, active=True):
            store.jobs.stop(job.id)
        page.goto(f"{product.url}/check")
        while store.jobs.newest(1, active=True):
            time.sleep(0.2)
        times = []
        for number in range(5):
            type_code(page, _KERNEL.format(number))
            times.append(seconds_of(partial(_wait_for_error, page, f'"missing{number}"')))
        yield Figure("From the last keystroke to a marked error", statistics.median(times), 2)


def _fails_to_download(page: Page) -> bool:
    with page.expect_download() as download:
        page.locator("a.download").first.dispatch_event("click")
    return bool(download.value.failure())


def _wait_for_error(page: Page, text: str) -> None:
    page.wait_for_function(
        "text => document.querySelector('.problems').textContent.includes(text)", arg=text
    )

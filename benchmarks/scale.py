"""The pages on a large store."""

import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.browser import open_browser
from benchmarks.commands import seconds_of
from benchmarks.figure import Figure
from benchmarks.large_store import LargeStore
from benchmarks.product import Product, running_product
from benchmarks.viewer import watching
from dashboard.shell import PAGES

_VERDICTS_A_SECOND, _WATCHED_SECONDS, _VISITS = 5, 7, 5
_READY = """path => location.pathname === path
    && document.querySelector('[data-test-script-state=notRunning]')
    && !document.querySelector('[data-stale=true]')
    && [...document.querySelectorAll('.live-chart:not(.js-plotly-plot)')]
        .every(chart => chart.getBoundingClientRect().top > innerHeight)"""


def measure_scale(folder: Path) -> Iterator[Figure]:
    for verdicts, leeway in ((100_000, 1), (1_000_000, 2)):
        large = LargeStore(folder / str(verdicts), verdicts)
        for figure in measure_pages(large, leeway):
            yield figure._replace(name=f"{verdicts:,} verdicts: {figure.name}")


def measure_pages(large: LargeStore, leeway: int) -> Iterator[Figure]:
    addresses = ["", *list(PAGES)[1:], "live?job=0"]
    with running_product(large.store.home) as product:
        with large.at_work(_VERDICTS_A_SECOND):
            time.sleep(_WATCHED_SECONDS)  # Until the worker has warmed up.
            loads, refreshes = _on_the_server(product.url, addresses)
            yield _slowest("the first visit, on the server", loads, leeway, "s")
            yield _slowest("a live refresh", refreshes, 100 * leeway, "ms")
        with large.at_work(0):
            yield Figure(
                "a viewer's CPU time, with no new verdict", _cpu_time(product), None, "ms/s"
            )
        with open_browser() as browser:
            page = browser.new_page(viewport={"width": 1920, "height": 1080})
            with large.at_work(_VERDICTS_A_SECOND):
                page.goto(product.url)
                yield _slowest("ready in Chromium", _in_the_browser(page), leeway, "s")
            with large.at_work(0):
                yield Figure(
                    "a new verdict on screen, at worst", _verdict_to_screen(page, large), 1.5
                )
        large.end()
        yield Figure("a viewer's CPU time, with no job running", _cpu_time(product), None, "ms/s")


def _cpu_time(product: Product) -> float:
    with watching(product.url, ["live"]):
        before = sum(product.dashboard.cpu_times()[:2])
        time.sleep(2 * _WATCHED_SECONDS)
        return 1000 * (sum(product.dashboard.cpu_times()[:2]) - before) / (2 * _WATCHED_SECONDS)


def _slowest(what: str, by_page: dict[str, float], limit: float | None, unit: str) -> Figure:
    slowest = max(by_page, key=by_page.__getitem__)
    return Figure(f"{what} ({slowest or 'overview'})", by_page[slowest], limit, unit)


def _on_the_server(url: str, addresses: list[str]) -> tuple[dict[str, float], dict[str, float]]:
    """A page's refresh is that of its slowest live part."""
    loads, refreshes = {}, {}
    for address in addresses:
        with watching(url, [address]) as (viewer,):
            time.sleep(_WATCHED_SECONDS)
        loads[address] = viewer.loading_seconds
        refreshes[address] = 1000 * max(map(statistics.median, viewer.refreshes.values()))
    return loads, refreshes


def _in_the_browser(page: Page) -> dict[str, float]:
    """From the click in the menu until the charts on the screen are drawn."""
    times: dict[str, list[float]] = {name: [] for name in PAGES}
    for _ in range(_VISITS):
        for name in [*list(PAGES)[1:], "overview"]:
            page.wait_for_timeout(700)
            times[name].append(seconds_of(partial(_visit, page, name)))
    return {name: statistics.median(each) for name, each in times.items()}


def _visit(page: Page, name: str) -> None:
    page.get_by_test_id("stTopNavLink").filter(has_text=PAGES[name][0]).first.dispatch_event(
        "click"
    )
    page.wait_for_function(_READY, arg="/" + name.replace("overview", ""))


def _verdict_to_screen(page: Page, large: LargeStore) -> float:
    _visit(page, "live")
    shown = """count => [...document.querySelectorAll('[data-testid=stMetricValue]')]
        .some(each => each.innerText === count)"""
    times = []
    for place in range(10):
        page.wait_for_timeout(1000 + 100 * place)  # So that it meets every phase of the refresh.
        large.add_verdict()
        count = sum(large.store.tallies.by_status(job_id=large.running.id).values())
        times.append(seconds_of(partial(page.wait_for_function, shown, arg=f"{count:,}")))
    return max(times)

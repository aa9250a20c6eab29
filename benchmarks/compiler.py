"""The VLIW compiler's searches, its superoptimizer, and the inspector on the baseline."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Locator, Page

from backend.tasks.vliw.compiler.pipeline import compile_kernel
from backend.tasks.vliw.compiler.plan import Plan
from backend.tasks.vliw.compiler.superoptimizer.search import superoptimize
from benchmarks.browser import open_browser
from benchmarks.commands import median_seconds, run_command, seconds_of
from benchmarks.figure import Figure
from benchmarks.hashes import crc32, murmur3
from benchmarks.product import running_product
from verification.tasks.vliw.task import starters

_SPAN = "chart => chart.calcdata[0][0].x.at(-1) - chart.calcdata[0][0].x[0]"


def measure_compiler(folder: Path) -> Iterator[Figure]:
    yield from measure_superoptimizer()
    baseline = folder / "baseline.py"
    baseline.write_text(starters()["Scalar baseline"].text)
    searches = (
        ("--seconds 60", (), 906),
        ("--seconds 600", (), 861),
        ("--seconds 600 --with-indices", (), 899),
        ("--only-given --from", (str(baseline),), 20_000),
    )
    for place, (flags, files, target) in enumerate(searches):
        home = folder / str(place)
        summary = run_command(home, "optimize", "vliw", "--json", *flags.split(), *files)
        cycles = json.loads(summary)["best"]["metrics"]["cycles"]
        yield Figure(f"optimize vliw {flags}", cycles, target, "cycles")
    yield from measure_inspector(home)


def measure_superoptimizer() -> Iterator[Figure]:
    switches = (name for name, field in Plan.model_fields.items() if field.annotation is bool)
    plan = Plan.model_validate(dict.fromkeys(switches, True))
    for name, kernel in (("CRC-32", crc32(256, 8)), ("MurmurHash3", murmur3(256, 16))):
        yield Figure(name, before := len(compile_kernel(kernel, plan)), None, "cycles")
        after = len(compile_kernel(kernel, superoptimize(kernel, plan).plan))
        yield Figure(f"{name}, superoptimized", after, before, "cycles")


def measure_inspector(home: Path) -> Iterator[Figure]:
    """Its first candidate is the baseline."""
    with running_product(home) as product, open_browser() as browser:
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        heat = page.get_by_role("figure", name="Engines by cycle")

        def open_baseline() -> None:
            page.goto(f"{product.url}/inspector?candidate=1")
            heat.locator("image").wait_for()

        yield Figure(
            "The inspector on the baseline, from a reload", median_seconds(open_baseline), 3
        )
        zoom = seconds_of(partial(zoom_until_slots_show, page, heat))
        yield Figure("From there to single cycles, the first time", zoom, 3)


def zoom_until_slots_show(page: Page, heat: Locator) -> None:
    while not heat.evaluate("chart => Boolean(chart.data[0].text)"):
        before, (x, y) = heat.evaluate(_SPAN), point_at_a_cycle(page, heat)
        page.mouse.down()
        page.mouse.move(x + 60, y, steps=3)
        page.mouse.up()
        narrower = f"([chart, before]) => ({_SPAN})(chart) < before"
        page.wait_for_function(narrower, arg=[heat.element_handle(), before])


def point_at_a_cycle(page: Page, heat: Locator) -> tuple[float, float]:
    """In the `alu` row."""
    heat.locator("image").wait_for()
    box = heat.locator(".nsewdrag").first.bounding_box()
    assert box
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 10
    page.mouse.move(x, y, steps=2)
    return x, y

"""The fixtures of tests that drive a browser."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import Locator, LocatorAssertions, expect
from tenacity import retry, retry_if_exception_message, stop_after_delay, wait_fixed

from benchmarks.browser import open_browser
from benchmarks.product import running_product
from storage.store import Store
from tests.helpers import eventually

# Generous: these tests check what happens, and the benchmarks check how soon.
expect.set_options(timeout=90_000)

# While a page reruns, an old element may stand beside its successor. Playwright waits for a missing
# element, but fails at once on two.
until_unambiguous = retry(
    retry=retry_if_exception_message(match="(?s).*strict mode violation"),
    wait=wait_fixed(0.2),
    stop=stop_after_delay(30),
    reraise=True,
)
for owner, names in (
    (Locator, ["click", "evaluate", "fill", "hover", "inner_text", "press", "set_input_files"]),
    (LocatorAssertions, [name for name in vars(LocatorAssertions) if "to_" in name]),
):
    for name in names:
        setattr(owner, name, until_unambiguous(getattr(owner, name)))


@pytest.fixture(scope="session")
def browser():
    with open_browser() as opened:
        yield opened


@pytest.fixture
def page(browser):
    """A page that must raise no error and ask no other host for anything."""
    context = browser.new_context(viewport={"width": 1600, "height": 1800})
    context.set_default_timeout(90_000)
    opened, faults = context.new_page(), []
    opened.on("pageerror", faults.append)
    local = ("http://127.0.0.", "blob:", "data:")
    opened.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    yield opened
    context.close()
    assert faults == []


@pytest.fixture
def serve(page, home):
    """Runs the product. The page leaves first, so that it never sees its server go away."""

    @contextmanager
    def serving(*command, **where):
        with running_product(home, *command, **where) as product:
            if not {"--no-worker", "streamlit"} & {*(command[0] if command else ())}:
                eventually(Store(home).workers.live)  # Or a banner would go, and move the buttons.
            yield product
            assert page.get_by_test_id("stException").all_inner_texts() == []
            page.goto("about:blank")

    return serving

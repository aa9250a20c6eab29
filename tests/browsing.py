"""The fixtures of tests that drive a browser."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from benchmarks.browser import open_browser
from benchmarks.product import running_product

# Generous: these tests check what happens, and the benchmarks check how soon.
expect.set_options(timeout=90_000)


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
            yield product
            assert page.get_by_test_id("stException").all_inner_texts() == []
            page.goto("about:blank")

    return serving

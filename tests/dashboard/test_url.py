"""A request that left the browser before the page changed its address must not change it back."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.product import UP_WITHOUT_WORKER
from tests.dashboard.locators import button, verdict
from tests.pages import click, enter, open_page, rerun, text_of

SLOW_LINE = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (data) {
    const deliver = () => send.call(this, data);
    window.held ? window.held.push(deliver) : deliver();
};
"""


@pytest.mark.slow
def test_a_late_refresh_keeps_the_new_address_and_back_still_goes_back(page, serve, store):
    page.add_init_script(SLOW_LINE)
    with serve(UP_WITHOUT_WORKER) as product:
        page.goto(f"{product.url}/live?task=vliw")
        button(page, "Evaluate").wait_for()
        page.evaluate("window.held = []")
        button(page, "Evaluate").click()
        page.wait_for_function("count => held.length > count + 2", arg=page.evaluate("held.length"))
        page.evaluate("window.late = held.splice(-2); held.forEach(deliver => deliver())")
        expect(verdict(page)).to_contain_text("queued")
        store.jobs.stop(1)
        page.evaluate("window.timer = setInterval(() => late.forEach(deliver => deliver()), 500)")
        expect(verdict(page)).to_contain_text("stopped")
        expect(page).to_have_url(re.compile("evaluation=1"))
        page.evaluate("clearInterval(timer); window.held = null")
        page.go_back()
        expect(verdict(page)).to_be_hidden()


def test_a_late_edit_keeps_the_new_address(store):
    app = open_page("/live")
    before = dict(app.query_params)
    click(app, "Evaluate").query_params = before
    assert "queued" in text_of(rerun(app))
    assert app.query_params["evaluation"] == "1"


def test_a_choice_may_return_at_once_to_the_address_before_it(store):
    app = open_page("/live?task=vliw")
    for task in ("wcc", "vliw", "wcc"):
        assert enter(app, {"Task": task}).query_params == {"task": task}

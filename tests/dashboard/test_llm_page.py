"""The language-model loop on the page, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.locators import button, change_setting, expect_code, headline
from tests.helpers import LOOP, builder
from tests.pages import button_of, open_page, rerun, text_of
from tests.scripted_endpoint import HANG, fenced

pytestmark = pytest.mark.slow

KEY = "sk-test-0123456789"
LURE = "![x](http://127.0.0.2:9/x.png) <img src='http://127.0.0.2:9/y.png'>"


def click_node(page, status):
    chart = page.locator(".js-plotly-plot")
    place = chart.evaluate(
        "(chart, name) => chart.data.findIndex(each => each.name === name)", status
    )
    box = chart.locator(".scatterlayer .trace").nth(place).locator(".point").last.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    expect(chart.locator(".hovertext")).to_contain_text(status)
    page.mouse.down()
    page.mouse.up()


def tab(page, name):
    page.get_by_role("dialog").get_by_role("tab", name=name, exact=True).click()
    return page.get_by_role("dialog").get_by_role("tabpanel").locator("visible=true")


def test_with_no_model_the_page_says_how_to_connect_one():
    app = open_page("/live")
    next(each for each in app.button_group if "Language model" in each.options).set_value("llm")
    assert "No language model is connected" in text_of(rerun(app))
    assert button_of(app, "Start optimization").disabled


def test_samples_appear_as_they_are_judged_and_open(page, serve, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    broken = LURE + fenced(builder("self.instrs = nothing_here"))
    endpoint.script = [broken, "No idea.", "None.", fenced(LOOP), HANG]
    with serve() as product:
        page.goto(f"{product.url}/live")
        change_setting(page, "Shape", "3,16,6")
        page.get_by_text("Language model", exact=True).click()
        button(page, "Model").last.click()
        page.get_by_role("textbox", name="Base URL").fill(endpoint.url)
        page.keyboard.press("Enter")
        page.keyboard.press("Escape")
        expect(page.get_by_text("No key is sent to it")).to_be_visible()
        button(page, "Start optimization").click()

        chart = page.locator(".js-plotly-plot")
        expect(chart).to_contain_text(re.compile("(?=.*build error)(?=.*no code)"))
        expect(chart.get_by_text(re.compile(r"cycles$"))).to_have_count(2)  # With the editor's.
        expect(headline(page)).to_contain_text("cycles")
        expect(page.get_by_text("attempt 2 of 3")).to_be_visible()
        expect(page.get_by_role("row", name="Attempt 1")).to_contain_text("300")

        click_node(page, "build error")
        expect(page.get_by_role("dialog")).to_contain_text("NameError")
        expect(tab(page, "Prompt")).to_contain_text("The best code so far")
        expect(tab(page, "Reply")).to_contain_text(LURE)
        assert page.get_by_role("dialog").locator("img").count() == 0
        expect(tab(page, "Difference from parent")).to_contain_text(
            "+        self.instrs = nothing"
        )
        expect(tab(page, "Feedback")).to_contain_text("The next prompt held this")
        button(page.get_by_role("dialog"), "Open in the editor").click()
        expect_code(page, re.compile("nothing_here"))

        button(page, "Stop").click()
        expect(page.get_by_text("Job 1 stopped after")).to_be_visible()
        assert KEY not in page.content() + str(endpoint.seen)

"""Finds things on the pages."""

import re

from tests.helpers import eventually


def button(page, name):
    return page.get_by_role("button", name=re.compile(rf"\b{name}\b")).locator("visible=true")


def go_to(page, title):
    """By the menu, which costs the browser far less than a new address does."""
    page.get_by_test_id("stTopNavLink").filter(has_text=title).first.dispatch_event("click")


def editor(page):
    return page.locator(".ace_editor textarea")


def code_in(page):
    return page.locator(".ace_editor").evaluate("node => node.env.editor.getValue()")


def expect_code(page, wanted):
    pattern = re.compile(rf"\A{re.escape(wanted)}\Z") if isinstance(wanted, str) else wanted
    eventually(lambda: pattern.search(code_in(page)))


def problems(page):
    return page.locator(".code-editor .problems")


def lines_marked(page, severity):
    annotations = "node => node.env.editor.session.getAnnotations()"
    found = page.locator(".ace_editor").evaluate(annotations)
    return sorted({each["row"] + 1 for each in found if each["type"] == severity})


def verdict(page):
    return page.locator(".st-key-verdict")


def headline(page):
    return page.locator(".st-key-headline").get_by_test_id("stMetricValue")


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).click()


def fill(page, label, value):
    page.get_by_role("textbox", name=label, exact=True).fill(value)
    page.keyboard.press("Enter")


def change_setting(page, name, value):
    button(page, "Settings").click()
    fill(page, name, value)
    page.keyboard.press("Escape")


def history_row(page, place):
    return page.locator(".st-key-candidate_table tbody tr").nth(place)


def chart_layout(page, path):
    return page.locator(".js-plotly-plot").evaluate(f"chart => chart.layout.{path}")

"""The Training Monitor, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.locators import button, change_setting, headline

pytestmark = pytest.mark.slow


def test_train_stop_go_on_and_compare(page, serve, store, tiny_model):
    def chart(name):
        return page.get_by_role("figure", name=name, exact=True)

    with serve() as product:
        page.goto(f"{product.url}/training")
        expect(page.get_by_text("No training run yet")).to_be_visible()
        page.get_by_role("combobox", name="Model").fill(str(tiny_model))
        page.keyboard.press("Enter")
        quick = {
            "Shape": "3,16,6",
            "Warm steps": "2",
            "Eval samples": "4",
            "Chunk steps": "99",
            "Count": "3",
        }
        for name, value in quick.items():
            change_setting(page, name, value)
        button(page, "Start training").click()
        expect(headline(page)).to_have_text(re.compile(r"\d\.\d\d"))
        expect(chart("Reward")).to_contain_text("smoothed")
        expect(chart("Funnel")).to_contain_text(re.compile(r"\d+%.*Parsed"))
        expect(page.get_by_text("Trainable: 16,384")).to_be_visible()
        expect(page.locator(".st-key-completions")).to_contain_text(
            re.compile(r"correct, reward.*vectorize", re.S)
        )
        button(page, "Stop").click()
        expect(page.get_by_text("Job 1 is stopped. vliw-plan is saved at step")).to_be_visible()

        change_setting(page, "Chunk steps", "1")
        button(page, "Next chunk").click()
        expect(page.get_by_text("Mean reward of fresh samples").first).to_be_visible()
        expect(page.get_by_text("Job 2 is finished")).to_be_visible()
        change_setting(page, "Name", "second")
        button(page, "Start training").click()
        expect(page.get_by_text("Job 3 is finished")).to_be_visible()
        page.get_by_role("combobox", name="Runs").click()
        page.get_by_role("option", name="vliw-plan").click()
        page.keyboard.press("Escape")
        expect(chart("Reward")).to_contain_text(re.compile("second: smoothed.*vliw-plan: smoothed"))

        button(page, "Generate training data").click()
        expect(page.get_by_text("Training data: 3 verified examples")).to_be_visible()

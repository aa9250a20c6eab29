"""An operator on the pages, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.browser import type_code
from tests.dashboard.locators import button, choose, expect_code, fill, headline, verdict
from tests.verification.tasks.operators.sources import CPP, RELU, candidate


@pytest.mark.slow
def test_an_uploaded_problem_is_judged_and_timed(page, serve, warm_home, tmp_path):
    (tmp_path / "mine.py").write_text(RELU)
    with serve() as product:
        page.goto(f"{product.url}/?task=operator")
        expect_code(page, re.compile("pragma omp"))
        button(page, "Own problem").click()
        page.locator("input[type=file]").set_input_files(tmp_path / "mine.py")
        expect_code(page, re.compile(r"class ModelNew\(Model\)"))
        button(page, "Settings").click()
        choose(page, "Against", "Eager only")
        fill(page, "Time seconds", "0.1")
        page.keyboard.press("Escape")
        type_code(page, candidate(CPP, "return relu(x)"))
        button(page, "Evaluate").click()
        expect(verdict(page)).to_contain_text("over eager", timeout=240_000)
        expect(headline(page)).to_contain_text("% of eager")
        page.get_by_text("fast_p", exact=True).click()
        expect(page.get_by_role("figure", name="fast_p")).to_contain_text("of 1 problems")

        page.get_by_role("link", name="See the evidence").click()
        expect(
            page.get_by_text(re.compile("None of .* random inputs failed")).first
        ).to_be_visible()
        expect(button(page, "mine.py")).to_be_visible()
        page.goto(f"{product.url}/live")  # As after a closed tab.
        expect(button(page, "mine.py")).to_be_visible()
        expect_code(page, candidate(CPP, "return relu(x)"))

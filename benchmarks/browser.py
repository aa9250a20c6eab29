"""A real Chromium, for benchmarks and tests. Run as a module, it exits with 0 if there is one."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

# The headless shell has no window to draw, so it opens a page with less work.
_NAMES = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)
_ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
# The browser's own background traffic must not leave this machine.
_FLAGS = (
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*, EXCLUDE localhost",
)


def installed_browser() -> str | None:
    chosen = os.environ.get("CHROMIUM")
    return chosen or next(filter(None, map(shutil.which, (*_NAMES, _ON_MACOS))), None)


@contextmanager
def open_browser() -> Iterator[Browser]:
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=installed_browser(), args=_FLAGS) as browser,
    ):
        yield browser


def type_code(page: Page, text: str) -> None:
    """In place of all that the editor holds."""
    page.locator(".ace_editor .ace_content").click(force=True)
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(text)


if __name__ == "__main__":
    with sync_playwright() as playwright:
        sys.exit(not (installed_browser() or Path(playwright.chromium.executable_path).exists()))

"""Serves the pages for `kernelforge up`, and ends with it."""

import gc
import importlib
import os
import signal
import sys
import threading
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from streamlit import net_util
from streamlit.web import cli

from backend.catalog import TASKS, open_task
from backend.runtime.processes import when_parent_ends
from backend.service.access import is_read_only

_HERE = Path(__file__).resolve().parent


def stay_offline() -> None:
    """Streamlit asks outside services for this machine's address when it meets a foreign origin."""
    vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)


def serve(host: str, port: str) -> None:
    stay_offline()
    threading.Thread(target=load_ahead, daemon=True).start()
    when_parent_ends(lambda: os.kill(os.getpid(), signal.SIGTERM))
    settings = dict(_flattened(_shipped_settings()))
    settings |= {"server.address": host, "server.port": port, "server.headless": True}
    if is_read_only():
        settings["server.maxUploadSize"] = 1  # Nothing takes one, but the server would hold it.
    settings["logger.hideWelcomeMessage"] = True
    if host not in settings["server.allowedHosts"]:
        settings["server.allowedHosts"] = ["*"]  # Visitors may know this machine by any name.
    flags = [
        f"--{name}={each}"
        for name, value in settings.items()
        for each in (value if isinstance(value, list) else [value])
    ]
    with redirect_stdout(sys.stderr):
        cli.main(["run", str(_HERE / "app.py"), *flags], prog_name="streamlit")


def load_ahead() -> None:
    """Or the first visitor would wait for pandas, Plotly and the tasks."""
    importlib.import_module("dashboard.figures").empty_figure().add_scatter().add_bar().to_json()
    for name in TASKS:
        with suppress(Exception):  # A page will meet the same fault, and show it.
            open_task(name, {}).starters()
    gc.freeze()  # Or each full collection goes through the libraries, and holds a page up.


def _shipped_settings() -> dict[str, Any]:
    """They lie in the package when it is installed, and above it in a checkout."""
    places = (folder / ".streamlit" / "config.toml" for folder in (_HERE, _HERE.parent))
    return tomllib.loads(next(place for place in places if place.exists()).read_text("utf-8"))


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


if __name__ == "__main__":
    serve(*sys.argv[1:])

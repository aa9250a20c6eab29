"""Runs a page with no browser or server, for tests of what it says."""

import json
import re
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

from starlette.applications import Starlette
from starlette.testclient import TestClient
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.runtime import context
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from dashboard.files import ROUTES
from tests.helpers import eventually

APP = Path(__file__).parents[1] / "dashboard/script.py"
_TEXTS = ("subheader", "text", "markdown", "caption", "code", "info", "warning", "metric")


def open_page(address):
    app = AppTest.from_file(APP, default_timeout=300)
    app.query_params.update(parse_qs(urlsplit(address).query))
    if page := urlsplit(address).path.strip("/"):
        app._page_hash = calc_hash(page)  # `switch_page` takes a file, and not an address.
    return rerun(app)


def rerun(app):
    """AppTest's own visitor has a mock for an address, and its search for components is slow."""
    for each in app.selectbox:  # AppTest does not know that these take what is typed.
        if each.proto.accept_new_options and each.value and each.value not in each.options:
            each.options.append(each.value)
    with (
        patch.object(context, "_get_client_context", return_value=None),
        patch.object(BidiComponentManager, "discover_and_register_components", return_value=0),
    ):
        app.run()
    assert [each.value for each in app.exception] == []
    return app


def text_of(app):
    shown = [each.value for kind in _TEXTS for each in app.get(kind)]
    shown += [each.proto.text for each in app.get("progress")]
    offered = [option for each in app.selectbox for option in each.options]
    sent = (json.loads(each.proto.json or "{}") for each in app.get("bidi_component"))
    tabs = [name for each in sent for name, _ in each.get("files", ())]
    markup = [re.sub("<.*?>", " ", each.proto.body) for each in app.get("html")]
    return "\n".join([*shown, *offered, *tabs, *markup]).replace("\\", "")


def button_of(app, label):
    return next(each for each in app.button if each.label == label)


def click(app, label):
    button_of(app, label).click()
    return rerun(app)


def enter(app, values):
    """Sets fields, lists and segmented controls by their labels."""
    for label, value in values.items():
        widgets = (*app.text_input, *app.selectbox, *app.multiselect, *app.button_group)
        next(each for each in widgets if each.label == label).set_value(value)
    return rerun(app)


def upload(app, label, name, content):
    """`label` is a part of the uploader's."""
    next(each for each in app.file_uploader if label in each.label).upload(name, content)
    return rerun(app)


def after_its_jobs(app, store):
    eventually(lambda: not store.jobs.newest(1, active=True), 240)
    return rerun(app)


def downloaded(app, label):
    """What the link whose text holds `label` serves."""
    links = (re.search(r'href="(files/.*?)".*?>(.*)<', x.proto.body) for x in app.get("html"))
    address = next(link[1] for link in links if link and label in link[2])
    with TestClient(Starlette(routes=ROUTES), "http://127.0.0.1") as client:
        return client.get(address).raise_for_status().content


def charts_of(app):
    """Each chart's traces and layout, by its description."""
    sent = (json.loads(each.proto.json or "{}") for each in app.get("bidi_component"))
    return {each["description"]: json.loads(each["drawing"]) for each in sent if "drawing" in each}

"""A code editor with highlighting and line numbers.

Streamlit has none. The published ones load a font from another host, and report their text from an
iframe, a moment too late for a quick click on Evaluate. This one is a textarea in the page itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from dashboard.widgets.components import component


@dataclass(frozen=True)
class Edit:
    text: str
    context_before_reload: Mapping[str, Any] | None


def code_editor(
    name: str, text: str, context: Mapping[str, Any], *, revision: int, download: bool, key: str
) -> Edit | None:
    """Shows `text` whenever `revision` changes. Returns what has been typed since, if anything.

    The browser tab keeps the text and its `context`, and at revision 0 hands back what it held
    before a reload. With `download`, it saves the text as a file called `name`.
    """
    downloads = st.session_state[f"{key}_downloads"] = (
        st.session_state.get(f"{key}_downloads", 0) + download
    )
    data = {
        "key": key,
        "name": name,
        "text": text,
        "context": context,
        "revision": revision,
        "downloads": downloads,
    }
    edit = component(Path(__file__).parent)(key=key, data=data, on_edit_change=lambda: None).get(
        "edit"
    )
    if edit and edit["revision"] == revision:
        return Edit(str(edit["text"]), edit.get("restored"))
    return None

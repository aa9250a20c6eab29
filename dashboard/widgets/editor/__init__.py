"""A code editor with highlighting and line numbers.

Streamlit has none. The published ones load a font from another host, and report their text from an
iframe, a moment too late for a quick click on Evaluate. This one is a textarea in the page itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from dashboard import access
from dashboard.widgets.components import component
from dashboard.widgets.editor.draft import Editing
from dashboard.widgets.text import refusal_toast
from verification.core.candidate import MAX_BYTES
from verification.core.errors import InputError

_LONGEST_EDITABLE = 1_000_000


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


def show_editor(drafts: Editing) -> None:
    editable = len(drafts.current.candidate.text) <= _LONGEST_EDITABLE
    with st.container(horizontal=True, vertical_alignment="center"):
        file_names = st.container()
        _ways_to_load(drafts)
        # The editor saves its own text, which is never a keystroke behind.
        wants_download = st.button("Download", disabled=not editable)
    if not editable:
        st.info("This file is too large to edit here. It can still be evaluated.")
    else:
        _edit(drafts, download=wants_download)
    draft = drafts.current
    file_names.text(" + ".join([draft.candidate.entry, *draft.companions]), wrap=False)


def _edit(drafts: Editing, *, download: bool) -> None:
    draft, key = drafts.current, f"editor_{drafts.name}"
    entry, text = draft.candidate.entry, draft.candidate.text
    context = {"entry": entry, "companions": draft.companions, "parent_id": draft.parent_id}
    edit = code_editor(entry, text, context, revision=draft.revision, download=download, key=key)
    if edit is None:
        return
    if edit.context_before_reload and not st.session_state.get(f"{key}_restored"):
        st.session_state[f"{key}_restored"] = True
        drafts.restore(edit.text, **edit.context_before_reload)
    drafts.type(edit.text)


def _ways_to_load(drafts: Editing) -> None:
    if drafts.has_replaced_edits:
        st.button("Restore my edits", type="tertiary", on_click=drafts.restore_replaced_edits)
    starters, key = drafts.files.starters(), f"example_{drafts.name}"
    st.menu_button(
        "Examples",
        list(starters),
        key=key,
        on_click=lambda: drafts.load(starters[st.session_state[key]]),
    )
    show_upload(drafts)


def show_upload(drafts: Editing) -> None:
    # A new key empties it once its files are loaded.
    key = f"upload_{drafts.name}_{drafts.current.revision}"

    def load() -> None:
        if uploads := {file.name: file.getvalue() for file in st.session_state[key]}:
            try:
                drafts.load_uploads(uploads)
            except InputError as error:
                refusal_toast(str(error))

    with st.popover("Upload", disabled=not access.may_act()):
        st.file_uploader(
            drafts.files.uploads,
            accept_multiple_files=True,
            max_upload_size=MAX_BYTES >> 20,
            key=key,
            on_change=load,
        )

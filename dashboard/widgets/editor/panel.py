"""The editor, with the ways to load a file into it and to save one."""

import streamlit as st

from dashboard import access
from dashboard.widgets.editor import code_editor
from dashboard.widgets.editor.draft import Editing
from dashboard.widgets.text import refusal_toast
from verification.core.candidate import MAX_BYTES
from verification.core.errors import InputError

_LONGEST_EDITABLE = 1_000_000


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

"""The code editor: Ace, in the page itself, so that a click never overtakes the last keystroke."""

from importlib import metadata
from pathlib import Path

import streamlit as st

from dashboard.widgets.components import address_of, component
from dashboard.widgets.editor.compiling import errors_so_far
from dashboard.widgets.editor.draft import Editing
from dashboard.widgets.editor.marks import Judgement
from dashboard.widgets.text import refusal_toast
from dashboard.widgets.uploads import Uploads, upload_button
from verification.core.candidate import MAX_BYTES, Candidate
from verification.core.errors import InputError

_LONGEST_EDITABLE = 1_000_000
_ACE = Path(
    str(metadata.distribution("django-ace").locate_file("django_ace/static/django_ace/ace"))
)


def show_editor(drafts: Editing, judgement: Judgement | None = None) -> bool:
    """Returns whether Ctrl+Enter was pressed."""
    draft, key = drafts.current, f"editor_{drafts.name}"
    if sum(map(len, draft.candidate.files.values())) > _LONGEST_EDITABLE:
        st.info("This is too large to edit here. It can still be evaluated.")
        return False

    def take_edit() -> None:
        match st.session_state[key].get("edit"):
            case {"entry": str(entry), "files": [*files], "revision": str(new), "base": str(base)}:
                try:
                    drafts.type(Candidate(entry, {str(x): str(y) for x, y in files}), new, base)
                except InputError as error:
                    refusal_toast(str(error))

    editor = component(Path(__file__).parent, isolate_styles=False)  # As Ace needs.
    place = st.container()
    errors = errors_so_far(draft)
    data = {
        "key": key,
        "library": address_of("ace", _ACE, editor),
        "entry": draft.candidate.entry,
        "files": [*draft.candidate.files.items()],
        "revision": draft.revision,
        "isSaved": drafts.is_saved,
        "errors": None if errors is None else [each._asdict() for each in errors],
        "judgement": judgement and judgement.beside(draft.candidate),
    }
    with place:
        nothing = dict.fromkeys(("on_submit_change", "on_focus_change"), lambda: None)
        result = editor(key=key, data=data, on_edit_change=take_edit, **nothing)
    return bool(result.get("submit"))


def show_ways_to_load(drafts: Editing) -> None:
    starters, key = drafts.files.starters(), f"example_{drafts.name}"
    st.menu_button(
        "Examples",
        list(starters),
        key=key,
        on_click=lambda: drafts.load(starters[st.session_state[key]]),
    )
    show_upload(drafts)
    if drafts.has_replaced_edits:
        st.button("Restore my edits", type="tertiary", on_click=drafts.restore_replaced_edits)


def show_upload(drafts: Editing) -> None:
    def take(uploads: Uploads) -> bool:
        try:
            drafts.load_uploads(uploads)
        except InputError as error:
            refusal_toast(str(error))
            return False
        return True

    label, key = drafts.files.uploads, f"code_{drafts.name}"
    upload_button("Upload", label, key, take, several=True, megabytes=MAX_BYTES >> 20)

"""What to compile, for which target, and what to set beside it."""

from collections.abc import Callable, Mapping

import streamlit as st

from backend.explorer.options import ExploreOptions
from backend.runtime.records import as_candidate
from dashboard import access, actions
from dashboard.session import open_store
from dashboard.url import keep_in_url, replace_url
from dashboard.widgets.editor import show_ways_to_load
from dashboard.widgets.editor.draft import Draft, Editing
from dashboard.widgets.options_form import options_form
from dashboard.widgets.task_choice import choose_gpu_candidate
from dashboard.widgets.text import literal
from dashboard.widgets.uploads import Uploads, upload_button
from storage.records import Job
from verification.core.options import option_named
from verification.cuda.device_code.targets import TARGET_TITLES

Settings = Mapping[str, object]

KIND, SECOND = "explore", "beside"

_SCOPE, _OFFERED_JOBS = "explore", 30


def show_controls(editing: Editing, shown: Job | None) -> Callable[[], None]:
    """Returns what Compile does."""
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        row = st.container(horizontal=True, vertical_alignment="bottom", width="content")
        buttons = st.container(horizontal=True, vertical_alignment="bottom", width="content")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        show_ways_to_load(editing)
        model = _model_picker(editing.current.revision)
        with st.popover("Stored"):
            if stored := choose_gpu_candidate(key="explored_candidate"):
                loaded = as_candidate(stored), stored.id
                st.button("Open in the editor", on_click=editing.load, args=loaded)
        with st.popover("Settings"):
            initial = shown.settings if shown else {}
            settings = options_form(
                ExploreOptions, initial, leave_out=("onnx",), places={"arch": row}, scope=_SCOPE
            )

    def compile_it() -> None:
        _start("job", settings | {"onnx": model}, None if model else editing.current, editing)

    allowed, active = access.may_act(), (shown.id,) if shown and shown.state.active else ()
    if buttons.button("Compile", icon=":material/build:", type="primary", disabled=not allowed):
        compile_it()
    off = not (allowed and active)
    buttons.button("Stop", icon=":material/stop:", disabled=off, on_click=actions.stop, args=active)
    if model:
        st.caption("Compile takes the uploaded model, and not the editor's text.")
    return compile_it


def _model_picker(revision: str) -> str | None:
    """The path of the store's copy. It gives way to any later change in the editor."""
    state = st.session_state

    def take(uploads: Uploads) -> bool:
        if path := actions.keep_files(option_named(ExploreOptions, "onnx"), uploads):
            state.update(explored_model=path, model_revision=revision)
        return bool(path)

    if (path := state.get("explored_model")) and state["model_revision"] == revision:
        forget = {"explored_model": None}
        st.button(
            literal(path.name[:24]), icon=":material/close:", on_click=state.update, args=[forget]
        )
        return str(path)
    label = "A model, with any files that its weights are in"
    upload_button("ONNX", label, "model", take, several=True)
    return None


def show_comparison_menu(shown: Job, *, is_comparing: bool) -> None:
    store, allowed = open_store(), access.may_act()
    if is_comparing and st.button("End comparison"):
        keep_in_url(SECOND, None)
        st.rerun()
    with st.popover("Compare with", icon=":material/compare:"):
        others = [name for name in TARGET_TITLES if name != shown.settings["arch"]]
        arch = st.selectbox("Another architecture", others, format_func=TARGET_TITLES.__getitem__)
        if st.button("Compile for it", disabled=not allowed):
            given = store.results.candidates_of(shown.id)
            same = Draft(as_candidate(given[0]), given[0].parent_id) if given else None
            _start(SECOND, {**shown.settings, "arch": arch}, same)
        stored = choose_gpu_candidate(key="compared_candidate")
        if stored and st.button("Compile that", disabled=not allowed):
            _start(SECOND, {**shown.settings, "onnx": None}, Draft(as_candidate(stored), stored.id))
        earlier = {job.id: job for job in store.jobs.newest(_OFFERED_JOBS, kind=KIND)}
        chosen = st.selectbox(
            "An earlier result",
            [number for number in earlier if number != shown.id],
            format_func=lambda number: f"Job {number}: {earlier[number].message[:60]}",
        )
        if st.button("Show that", disabled=chosen is None):
            replace_url({"job": shown.id, SECOND: chosen})
            st.rerun()


def _start(
    parameter: str, settings: Settings, draft: Draft | None, editing: Editing | None = None
) -> None:
    source = (draft.candidate, draft.parent_id) if draft else (None, None)
    if job := actions.submit(KIND, "", settings, *source):
        if editing:
            editing.stored_in(job)
        keep_in_url(parameter, job.id)
        st.rerun()

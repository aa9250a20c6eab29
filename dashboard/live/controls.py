"""The controls that start and stop work, and the last evaluation's verdict."""

from collections.abc import Mapping

import streamlit as st

from backend.catalog import PROPOSERS
from backend.optimize.llm.endpoint import HOW_TO_CONNECT, find_endpoint
from backend.optimize.llm.options import ADMIN_URL, LoopOptions, ModelOptions
from backend.optimize.options import OptimizeOptions, SearchOptions
from backend.runtime.options import LONGEST_NAME
from backend.runtime.records import verdict_of, verdict_of_evaluation
from dashboard import access, actions, browser_state, refresh
from dashboard.session import open_store
from dashboard.url import job_in_url, keep_in_url
from dashboard.widgets.editor.draft import Drafts
from dashboard.widgets.editor.marks import Judgement
from dashboard.widgets.links import link_to_inspector
from dashboard.widgets.options_form import options_form
from dashboard.widgets.task_choice import linked_settings
from dashboard.widgets.text import in_words_of_the_page, literal, state_badge
from dashboard.widgets.verdict import show_verdict
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.options import read_options

Settings = Mapping[str, object]
_TITLES = {"search": "Search", "llm": "Language model"}
_HOW_TO_CONNECT = """\
**No language model is connected.** Any one of these will do:
- Type a local server's base URL under **Model**, such as `http://127.0.0.1:8080/v1` for \
`llama-server`. No key is ever sent to a URL typed here.
- Start KernelForge with `OPENAI_API_KEY` or `ANTHROPIC_API_KEY` set, and name the model there.
- For a gateway, start it with `KERNELFORGE_LLM_URL` and `LLM_GATEWAY_KEY`.
- Choose the local provider there, and name a Hugging Face model.
"""


def show_buttons(drafts: Drafts, evaluating: Settings, optimizing: Settings | None) -> None:
    """Start optimization is disabled while `optimizing` is None."""
    off = not access.may_act()
    if st.button("Evaluate", icon=":material/fact_check:", disabled=off):
        evaluate(drafts, evaluating)
    off = off or optimizing is None
    if st.button("Start optimization", icon=":material/play_arrow:", type="primary", disabled=off):
        # A search needs no candidate to start from, so an empty editor is no fault here.
        start = drafts.current.candidate
        _submit("optimize", "job", optimizing or {}, drafts, start if start.text.strip() else None)
    _stop_button()


def evaluate(drafts: Drafts, settings: Settings) -> None:
    _submit("evaluate", "evaluation", settings, drafts, drafts.current.candidate)


def judgement_of(drafts: Drafts) -> Judgement | None:
    """On the code as it was last stored."""
    judged = drafts.parent
    verdict = verdict_of(open_store(), judged.id) if judged else None
    if judged and not verdict and (job := open_store().jobs.get(judged.job_id)).state.active:
        return Judgement(judged, f"Candidate {judged.id}", job.state, f"It is job {job.id}.")
    return Judgement.of_verdict(judged, verdict) if judged and verdict else None


def _submit(
    kind: str, url_parameter: str, settings: Settings, drafts: Drafts, given: Candidate | None
) -> None:
    if job := actions.submit(kind, drafts.kit.task.name, settings, given, drafts.current.parent_id):
        keep_in_url(url_parameter, job.id)
        drafts.stored_in(job)
        st.rerun()  # Live parts must start to refresh, and the editor must learn its new parent.


def _stop_button() -> None:
    """Stops the jobs that this page shows, and no other."""
    active = [job for job in map(job_in_url, ("evaluation", "job")) if job and job.state.active]
    off = not (active and access.may_act())
    ids = tuple(job.id for job in active)
    st.button("Stop", icon=":material/stop:", disabled=off, on_click=actions.stop, args=ids)


def show_last_evaluation(drafts: Drafts) -> None:
    if job := job_in_url("evaluation", kind="evaluate"):
        refresh.when_done(lambda: _show_evaluation(job.id, drafts.current.candidate), job.id)


def _show_evaluation(job_id: int, edited: Candidate) -> None:
    store = open_store()
    job, verdict = store.jobs.get(job_id), verdict_of_evaluation(store, job_id)
    with st.container(border=True, key="verdict"):
        for judged in store.results.candidates_of(job_id):
            stale = " Out of date: the editor's code differs." * (judged.digest != edited.digest)
            st.caption(literal(f"Candidate {judged.id}, {judged.entry}.{stale}"))
        if verdict:
            show_verdict(verdict)
            if verdict.seed is not None:
                label = "See the evidence" if verdict.correct else "See the counterexample"
                st.page_link(
                    "pac/view.py",
                    label=label,
                    icon=":material/verified:",
                    query_params={"evaluation": str(job.id)},
                )
            for result in store.results.of_job(job_id, 1):
                link_to_inspector(verdict, result.candidate_id)
        else:
            state_badge(job.state, f"Job {job.id}: {job.state}")
            st.text(job.message)


def name_field() -> dict[str, object]:
    """The browser remembers it. A link to somebody's run never sets it."""
    st.session_state.setdefault("author", browser_state.recall("author") or "")
    name = st.text_input(
        "Your name",
        key="author",
        max_chars=LONGEST_NAME,
        placeholder="Your name",
        on_change=lambda: browser_state.remember("author", st.session_state["author"]),
        label_visibility="collapsed",
        width=130,
    )
    return {"author": name.strip() or None}


def choose_proposer() -> str:
    st.session_state.setdefault("proposer", linked_settings().get("proposer", "search"))
    proposer: str = (
        st.segmented_control(
            "Proposer",
            list(PROPOSERS),
            format_func=lambda name: _TITLES.get(name, name),
            required=True,
            key="proposer",
            label_visibility="collapsed",
            persist_state="session",
        )
        or "search"
    )
    return proposer


def time_limit_form(proposer: str) -> dict[str, object]:
    """Each proposer has its own, as a model needs far longer."""
    linked = linked_settings()
    initial = {
        **PROPOSERS[proposer].defaults,
        **(linked if linked.get("proposer") == proposer else {}),
    }
    settings = options_form(OptimizeOptions, initial, leave_out=("proposer",), scope=proposer)
    return settings | (options_form(SearchOptions, initial) if proposer == "search" else {})


def model_form(task: str) -> dict[str, object]:
    with st.popover("Model"):
        reaching, looping = st.columns(2)
        with reaching:
            settings = options_form(ModelOptions, linked_settings(), leave_out=(ADMIN_URL,))
        with looping:
            return settings | options_form(LoopOptions, linked_settings())


def show_connection(settings: Mapping[str, object]) -> bool:
    """Returns whether there is a model to ask."""
    try:
        endpoint = find_endpoint(read_options(ModelOptions, settings))
    except InputError as error:
        st.info(
            _HOW_TO_CONNECT
            if str(error) == HOW_TO_CONNECT
            else literal(in_words_of_the_page(f"Model: {error}"))
        )
        return False
    caveat = "" if endpoint.is_admins else " No key is sent to it, as its URL was typed here."
    st.caption(literal(f"It asks {endpoint}.{caveat}"))
    return True

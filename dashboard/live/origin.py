"""Where the best result came from, and the ways to take it."""

import streamlit as st

from backend.runtime.records import as_candidate, verdict_of
from backend.tasks.kit import TaskKit
from dashboard.session import open_store, shared
from dashboard.widgets.download import download_link
from dashboard.widgets.editor.draft import Drafts
from dashboard.widgets.text import literal
from storage.records import AGENT, PERSON, Job, JobState
from verification.core.verdict import Status

_FAULTS = {Status.BUILD_ERROR: "did not build", Status.NOT_EVALUATED: "could not be judged"}
_MAKERS = {"search": "the search", "llm": "a language model", "policy": "a model in training"}


def show_origin(kit: TaskKit, candidate_id: int) -> None:
    words, buttons = st.columns([4, 3], gap="xsmall", vertical_alignment="center")
    words.caption(literal(f"{_origin_of(candidate_id)} On {kit.workload}."))
    with buttons, st.container(horizontal=True, gap="xsmall", horizontal_alignment="right"):
        for name in list(kit.exporters)[:1]:
            download_link("Download", f"candidates/{candidate_id}/exports/{name}")
        # Keyed by no candidate, so that a click counts though a new best has just come.
        if st.button("Open in the editor", key="edit_best", type="tertiary"):
            if stored := open_store().results.candidate(candidate_id):
                Drafts(kit).load(as_candidate(stored), stored.id)
            st.rerun()


@shared
def _origin_of(candidate_id: int) -> str:
    results = open_store().results
    best, first = results.candidate(candidate_id), results.first_ancestor(candidate_id)
    assert best
    author = open_store().jobs.get(best.job_id).settings.get("author")
    if best.proposer in (PERSON, AGENT):
        return f"Candidate {best.id} is {best.entry}, as {author or 'a person'} gave it."
    maker = _MAKERS.get(best.proposer, f"a {best.proposer}")
    # A search may jump to other values of the given code's constants, with no parent.
    given = results.candidates_of(best.job_id, proposer=PERSON, entry=first.entry, limit=1)
    if first.proposer == PERSON or (given and best.proposer == "search"):
        return f"Candidate {best.id} is by {maker}, from a person's {first.entry}."
    start = f"the built-in {first.entry}, and not from" if best.proposer == "search" else "none of"
    return f"Candidate {best.id} is by {maker}, from {start} a person's code."


def show_cautions(run: Job, evaluated: int) -> None:
    """What a good figure could hide."""
    store = open_store()
    given = store.results.candidates_of(run.id, proposer=PERSON, limit=1)
    for each in given:
        if (verdict := verdict_of(store, each.id)) and not verdict.correct:
            fault = _FAULTS.get(verdict.status, f"is {verdict.status.replace('_', ' ')}")
            st.warning(literal(f"The code that it was given {fault}: {verdict.message[:200]}"))
    if run.state is JobState.FINISHED and evaluated <= len(given):
        st.warning(
            "It tried nothing of its own. Mark some constants as tunable, or give it longer."
        )

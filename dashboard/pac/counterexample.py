"""A counterexample: drawn if it is a graph, with the ways to replay and to keep it."""

import json
from collections.abc import Mapping
from typing import Any

import streamlit as st

from backend.runtime.records import as_candidate
from dashboard import access, actions
from dashboard.pac.controls import verify
from dashboard.pac.figures import counterexample_figure, laid_out
from dashboard.session import open_store
from dashboard.widgets.chart import live_chart
from dashboard.widgets.download import download_link
from dashboard.widgets.editor.draft import Draft, Drafts
from storage.records import Job, StoredCandidate
from verification.core.options import option_named
from verification.core.verdict import Verdict
from verification.tasks.wcc import COUNTEREXAMPLE_ARTIFACT
from verification.tasks.wcc.options import WccOptions


def show_counterexample(
    job: Job, candidate: StoredCandidate, verdict: Verdict, drafts: Drafts
) -> None:
    brief = verdict.counterexample or {}
    is_graph = "vertices" in brief
    if is_graph:
        content = open_store().artifacts.read(candidate.id, COUNTEREXAMPLE_ARTIFACT)
        _draw(json.loads(content), job.id)
    else:
        st.text("\n".join(f"{name.replace('_', ' ')}: {value}" for name, value in brief.items()))
    if verdict.seed is None:
        return  # It did not build, so there is nothing to replay.

    def replay(draft: Draft) -> None:
        if not is_graph:
            verify(job.task, {**job.settings, "seed": verdict.seed}, draft)
        elif path := actions.keep_files(
            option_named(WccOptions, "replay"), {COUNTEREXAMPLE_ARTIFACT: content}
        ):
            verify(job.task, {**job.settings, "replay": str(path)}, draft)

    off = not access.may_act()
    with st.container(horizontal=True):
        if st.button("Replay", icon=":material/replay:", disabled=off):
            replay(Draft(as_candidate(candidate), candidate.id))
        if st.button("Replay with the editor's code", disabled=off):
            replay(drafts.current)
        file = f"artifacts/{COUNTEREXAMPLE_ARTIFACT}" if is_graph else "counterexample"
        download_link("Download", f"candidates/{candidate.id}/{file}")


def _draw(data: Mapping[str, Any], job_id: int) -> None:
    vertices, edges = laid_out(data)
    with st.container(key="short_chart"):
        figure = counterexample_figure(vertices, edges)
        live_chart(figure, key=f"counterexample_{job_id}", description="The counterexample")
    origin = data["found_in"]
    text = f"Found in {origin['input']}, with n = {origin['vertices']:,}."
    if data["device"] == "emulator":
        text += f" It fails under the {data['schedule']} schedule with seed {data['seed']}."
    if len(vertices) < data["vertices"]:
        text += f" Of its {data['vertices']:,} vertices, lone and distant ones are not drawn."
    st.text(text)

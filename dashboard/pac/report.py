"""What one evaluation shows: the bound as it tightens, or the counterexample that broke it."""

import pandas as pd
import streamlit as st

from backend.runtime.records import SAMPLES_PASSED, as_candidate, verdict_of_evaluation
from backend.tasks.languages import quoted_lines
from dashboard.pac.counterexample import show_counterexample
from dashboard.pac.figures import bound_figure, bounds_up_to
from dashboard.session import open_store
from dashboard.widgets.chart import live_chart
from dashboard.widgets.editor.draft import Drafts
from dashboard.widgets.tables import csv_button
from dashboard.widgets.text import literal, state_badge
from dashboard.widgets.verdict import show_verdict
from storage.records import Job, StoredCandidate
from verification.core.pac import PacStatement, bound_after, statement_asked_by
from verification.core.verdict import Verdict
from verification.tasks.wcc.graph import INVARIANTS
from verification.tasks.wcc.inputs import PROBES, PURPOSES
from verification.tasks.wcc.races import racing_lines


def show_report(job_id: int, drafts: Drafts) -> None:
    store = open_store()
    job, verdict = store.jobs.get(job_id), verdict_of_evaluation(store, job_id)
    (candidate,) = store.results.candidates_of(job_id)
    main, side = st.columns([11, 10], gap="large")
    with main:
        if verdict and verdict.overturned:
            _show_headline("No PAC statement holds", "Overturned")
        elif verdict is None or verdict.correct:
            _show_bound(job, verdict)
        else:
            _show_headline("No PAC statement holds", verdict.status.replace("_", " ").capitalize())
            if verdict.counterexample:
                show_counterexample(job, candidate, verdict, drafts)
    with side:
        st.text(f"Job {job.id}: candidate {candidate.id}, {candidate.entry}")
        with st.container(border=True, key="verdict"):
            if verdict:
                show_verdict(verdict)
            else:
                state_badge(job.state)
                st.progress(job.progress, literal(job.message))
        if verdict and verdict.metrics.get("races"):
            show_races(verdict, candidate)
        if verdict and "families" in verdict.metrics:
            show_families(pd.DataFrame(verdict.metrics["families"]))


def _show_bound(job: Job, verdict: Verdict | None) -> None:
    wanted = (verdict and verdict.pac) or statement_asked_by(job.settings)
    if verdict:
        passed = wanted.samples
    else:
        passed = int(open_store().journal.latest_metrics(job.id).get(SAMPLES_PASSED, 0))
    bound, count, confidence = st.columns([5, 3, 3])
    with bound:
        share = wanted.epsilon if verdict else bound_after(passed, wanted.delta)
        label = "Fails on less than" if verdict else "So far, fails on less than"
        _show_headline(label, f"{100 * share:.{12 if verdict else 3}g}%")
    count.metric("Random inputs passed", f"{passed:,}")
    confidence.metric("Confidence", f"{100 * (1 - wanted.delta):.12g}%")
    st.text(_in_plain_words(wanted, verdict))
    with st.container(key="short_chart"):
        figure = bound_figure(bounds_up_to(passed, wanted.delta), wanted)
        live_chart(figure, key=f"bound_{job.id}", description="The bound, by inputs passed")


def _in_plain_words(wanted: PacStatement, verdict: Verdict | None) -> str:
    if verdict is None:
        return f"The statement needs {wanted.samples:,} inputs to pass, and every fixed check too."
    caveat = "That is evidence about inputs drawn like these, not a proof."
    if verdict.replayed:
        caveat = "This is a replay: that holds only if its author never knew the seed."
    return f"{wanted} {caveat}"


def _show_headline(label: str, value: str) -> None:
    with st.container(key="headline"):
        st.metric(label, value)


def show_races(verdict: Verdict, candidate: StoredCandidate) -> None:
    st.subheader("Lines that race", anchor=False)
    st.text(
        "Nothing orders these accesses. No result was wrong, and a race can be on purpose."
        if verdict.correct
        else "Nothing ordered these accesses in the run that went wrong."
    )
    with st.container(key="races"):
        for race in verdict.metrics["races"]:
            places = dict.fromkeys((each["file"], each["line"]) for each in race["places"])
            quotes = (quoted_lines(as_candidate(candidate), *each, around=0) for each in places)
            st.text(f"L{racing_lines([race], candidate.entry)[1:]}. Count: {race['count']:,}")
            st.code("\n".join(quotes), language=None)


def show_families(tallies: pd.DataFrame) -> None:
    st.subheader("By graph family and invariant", anchor=False)
    with st.container(key="families"):
        st.table(families_table(tallies), border="horizontal")
    csv_button(lambda: tallies, "families", key="families")
    st.caption(" ".join(f"**{name.capitalize()}:** {text}" for name, text in INVARIANTS.items()))


def families_table(tallies: pd.DataFrame) -> pd.DataFrame:
    """An invariant is judged only on the graphs for which labels came back."""
    rows = {}
    for tally in tallies.to_dict("records"):
        family, faults, unchecked = tally["family"], tally["faults"], tally["unchecked"]
        judged = 0 if family == PROBES else tally["graphs"] - faults - unchecked
        rows[f"**{literal(family)}** :small[{PURPOSES.get(family, '')}]"] = {
            "Graphs": f"{tally['graphs']:,}" + (f" ({unchecked} unchecked)" if unchecked else ""),
            **{name.capitalize(): _outcome(tally[name], judged) for name in INVARIANTS},
            "Faults": _outcome(faults, tally["graphs"] - unchecked, good="none"),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Family, and what it is for")


def _outcome(failed: int, of: int, good: str = "holds") -> str:
    if failed:
        return f":red[:material/cancel:&nbsp;**{failed:,}**&nbsp;fail]"
    return f":green[:material/check_circle:]&nbsp;{good}" if of else ":gray[n/a]"

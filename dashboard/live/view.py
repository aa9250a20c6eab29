"""Live Optimization: edit a kernel, evaluate it, start a search, and watch the best result fall."""

import streamlit as st

from backend.runtime.options import EvaluateOptions
from backend.runtime.records import as_candidate, verdict_of
from dashboard import refresh
from dashboard.live.controls import (
    choose_proposer,
    evaluate,
    judgement_of,
    model_form,
    name_field,
    show_buttons,
    show_connection,
    show_last_evaluation,
    time_limit_form,
)
from dashboard.live.history import show_history, show_open_candidate
from dashboard.live.progress import show_progress
from dashboard.live.selection import choose_shown
from dashboard.session import open_store
from dashboard.url import keep_in_url, sample_in_url
from dashboard.widgets.code_view import show_code, show_difference
from dashboard.widgets.editor import show_editor, show_ways_to_load
from dashboard.widgets.editor.draft import Drafts
from dashboard.widgets.options_form import options_form
from dashboard.widgets.task_choice import PROBLEM_CHOICE, choose_task, open_kit, task_form
from dashboard.widgets.verdict import show_verdict
from storage.records import Sample

PROMINENT = ("graph_type", "graph_size", "graph", *PROBLEM_CHOICE)


def show_open_sample(sample: Sample, drafts: Drafts) -> None:
    title = f"Attempt {sample.attempt}, sample {sample.number}"
    st.dialog(title, width="large", on_dismiss=_close)(_show)(sample, drafts)


def _close() -> None:
    keep_in_url("sample", None)


def _show(sample: Sample, drafts: Drafts) -> None:
    store = open_store()
    texts = store.samples.texts(sample.id)
    number = store.samples.candidate_ids(sample.job_id).get(sample.digest or "")
    stored = store.results.candidate(number) if number else None
    verdict = verdict_of(store, stored.id) if stored else None
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text(_facts(sample), width="stretch")
        is_this_task = store.jobs.get(sample.job_id).task == drafts.kit.task.name
        if stored and is_this_task and st.button("Open in the editor", key="edit_sample"):
            drafts.load(as_candidate(stored), stored.id)
            _close()
            st.rerun()

    names = ["Verdict", "Prompt", "Reply", "Code", "Difference from parent", "Feedback"]
    judged, prompt, reply, code, changes, feedback = st.tabs(names)
    missing = f"It has no code: {sample.flaw}." if sample.flaw else "It has not been judged."
    with judged:
        show_verdict(verdict, "sample") if verdict else st.text(missing)
    with prompt:
        show_code(texts.prompt, None)
    with reply:
        if texts.thinking:
            with st.expander("Its thinking"):
                show_code(texts.thinking, None)
        show_code(texts.reply, None)
    with code:
        show_code(texts.code, drafts.kit.name_for(texts.code)) if texts.code else st.text(missing)
    with changes:
        show_difference(stored, sample.parent_id) if stored else st.text(missing)
    with feedback:
        was_sent = any(
            each.attempt > sample.attempt for each in store.samples.of_job(sample.job_id)
        )
        st.caption(
            "The next prompt held this." if was_sent else "No later attempt has answered this."
        )
        show_code(sample.feedback or "", None)


def _facts(sample: Sample) -> str:
    facts = [sample.model, f"{sample.seconds:.1f} s"]
    if sample.temperature is not None:
        facts.append(f"temperature {sample.temperature:g}")
    if sample.input_tokens is not None and sample.output_tokens is not None:
        facts.append(f"{sample.input_tokens:,} tokens in, {sample.output_tokens:,} out")
    return " · ".join(facts)


opened_sample = sample_in_url()
results_column, editor_column = st.columns([11, 10], gap="medium")
task_row = results_column.container(horizontal=True, vertical_alignment="bottom", gap="xsmall")
with task_row:
    task = choose_task()
with editor_column, st.container(gap="xsmall"):
    first_row, second_row = (
        st.container(horizontal=True, vertical_alignment="center", gap="xsmall") for _ in range(2)
    )
    buttons = first_row.container(horizontal=True, width="content", gap="xsmall")
    with second_row:
        proposer = choose_proposer()
        optimizing = {"proposer": proposer} | (model_form(task) if proposer == "llm" else {})
    can_start = proposer != "llm" or show_connection(optimizing)
    with first_row.popover("Settings"):
        optimizing |= time_limit_form(proposer)
        settings = task_form(task, dict.fromkeys(PROMINENT, task_row))
        evaluating = settings | options_form(EvaluateOptions, {})
    drafts = Drafts(open_kit(task, settings))
    with second_row:
        show_ways_to_load(drafts)
        author = name_field()
    evaluating, optimizing = evaluating | author, optimizing | author
    shown = choose_shown(drafts, settings)
    with buttons:
        show_buttons(drafts, evaluating, settings | optimizing if can_start else None)
    if show_editor(drafts, judgement_of(drafts)):
        evaluate(drafts, evaluating)
    show_last_evaluation(drafts)
with results_column:
    refresh.live(lambda: show_progress(shown), seconds=1)

history_column, candidate_column = st.columns([11, 10], gap="medium")
with history_column:
    refresh.live(lambda: show_history(shown.kit.task), seconds=2)
with candidate_column:
    show_open_candidate(drafts)
if opened_sample:
    show_open_sample(opened_sample, drafts)

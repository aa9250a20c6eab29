"""Training Monitor: start a run, and watch the model learn."""

import re
from collections.abc import Sequence

import pandas as pd
import streamlit as st

from backend.catalog import kind_named
from dashboard import refresh
from dashboard.session import open_store
from dashboard.training.controls import STARTED_HERE, choose_runs, show_controls, show_data_set
from dashboard.training.summary import RunsSummary, digest_of
from dashboard.url import job_in_url
from dashboard.widgets.chart import live_chart
from dashboard.widgets.code_view import show_log
from dashboard.widgets.tables import csv_button
from dashboard.widgets.task_choice import choose_task, open_kit
from dashboard.widgets.text import literal, state_badge
from storage.records import JobState, Run, Stage, Step
from verification.core.objective import Objective

_TITLES: dict[str, str] = {
    Stage.GRPO: "Step {}",
    Stage.ASSESSMENT: "Fresh samples at step {}",
    Stage.EPISODE: "Episode {}",
    Stage.FINAL: "Its kernel at step {}",
}
_OFFERED_STEPS = 200
_LIST_HEIGHT, _MOST_LISTED, _LONGEST_SHOWN = 520, 64, 20_000


def show_card(run: Run, own: pd.DataFrame) -> None:
    st.subheader("The model", anchor=False)
    if not (card := run.card):
        st.caption("It is still loading.")
        return
    share = card["trainable_parameters"] / card["parameters"]
    speed = own[own["stage"] == Stage.GRPO]["tokens_per_second"].dropna()
    memory = own["peak_memory_bytes"].dropna()
    facts = {
        "Parameters": f"{card['parameters']:,}",
        "Trainable": f"{card['trainable_parameters']:,} ({share:.2%})",
        "Context": card["context_length"] and f"{card['context_length']:,} tokens",
        "Speed": len(speed) and f"{speed.median():,.0f} tokens a second, prompts included",
        "Peak memory": len(memory) and f"{memory.max() / 2**30:.1f} GB",
    }
    lines = (f"{name}: {value}" for name, value in facts.items() if value)
    st.text("\n".join([f"{card['model']}, {card['precision']}, on {card['device']}", *lines]))


def _step_called(title: str, steps: Sequence[Step]) -> Step | None:
    """An old one is typed in, perhaps as its number alone."""
    number = int(found[0]) if (found := re.search(r"\d{1,18}", title)) else None
    alike = [each for each in steps if each.number == number and each.stage in _TITLES]
    return next(
        (x for x in alike if _TITLES[x.stage].format(number) == title), next(iter(alike), None)
    )


def show_completions(run: Run, steps: Sequence[Step], *, is_running: bool) -> None:
    offered = {
        _TITLES[each.stage].format(each.number): each
        for each in steps[: -_OFFERED_STEPS - 1 : -1]
        if each.stage in _TITLES
    }
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Completions", anchor=False)
        title = st.selectbox(
            "Step",
            list(offered),
            index=None,
            placeholder="The newest",
            accept_new_options=len(steps) > _OFFERED_STEPS,
            key=f"step_{run.id}",
            label_visibility="collapsed",
            width=260,
        )
    # While it learns, each step's greedy answer would hide the step's own completions.
    newest = (each for each in offered.values() if not (is_running and each.stage == Stage.FINAL))
    step = _step_called(title, steps) if title else next(newest, None)
    if not step:
        st.caption("Each step's completions are listed here, with their verdicts.")
        return
    completions = open_store().runs.completions(run.id, step.stage, step.number)
    with st.container(height=_LIST_HEIGHT, border=False, key="completions"):
        for each in completions[:_MOST_LISTED]:
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                reward = "no reward" if each["reward"] is None else f"reward {each['reward']:.3f}"
                state_badge(each["status"], f"{each['status'].replace('_', ' ')}, {reward}")
                st.text(each["message"].partition(". None of")[0], width="stretch")
            st.code(
                each["text"][:_LONGEST_SHOWN],
                None,
                wrap_lines=True,
                height=200 if len(each["text"]) > 600 else None,
            )
        if len(completions) > _MOST_LISTED:
            st.caption(f"The first {_MOST_LISTED} of {len(completions):,}.")


def show_runs(names: Sequence[str], objective: Objective) -> None:
    store = open_store()
    runs = [run for name in names for run in store.runs.newest(1, name=name)]
    run, job = runs[0], store.jobs.get(runs[0].job_id)
    stage = kind_named(job.kind).stage
    digest, key = digest_of(runs, stage, objective), "_".join(str(each.id) for each in runs)
    _show_headline(digest)
    st.progress(job.progress, literal(f"Job {job.id} is {job.state}. {job.message}"))
    if digest.warning:
        st.warning(digest.warning, icon=":material/trending_flat:")

    def show(charts: dict[str, str]) -> None:
        for title, drawing in charts.items():
            live_chart(drawing, key=f"{title}_{key}", description=title)

    left, right = st.columns([4, 5], gap="large")
    with left, st.container(key="short_chart"):
        show(digest.main)
        if digest.gain:
            st.text(digest.gain)
    with right, st.container(key="objective_chart"):
        show(digest.beside)
    if digest.small:
        with st.container(key="small_charts"):
            for column, title in zip(st.columns(len(digest.small)), digest.small, strict=True):
                with column:
                    show({title: digest.small[title]})
    if digest.beside:
        left, right = st.columns([11, 10], gap="large")
        with left:
            show_completions(run, digest.steps, is_running=job.state is JobState.RUNNING)
    with right:
        with st.container(key="small_charts_funnel"):
            show(digest.funnel)
        if stage is not Stage.EPISODE:  # The model is somebody else's.
            show_card(run, digest.own)
        show_log(job.id)
        csv_button(lambda: digest.own.dropna(axis=1, how="all"), "steps", key="steps")


def _show_headline(digest: RunsSummary) -> None:
    (headline, *facts) = digest.facts.items()
    main, *columns = st.columns([5, *[3] * len(facts)])
    with main, st.container(key="headline"):
        st.metric(*headline)
    for column, fact in zip(columns, facts, strict=True):
        column.metric(*fact)


with st.container(horizontal=True, vertical_alignment="bottom"):
    task = choose_task()
    runs = choose_runs(task)
    show_controls(task, runs[0] if runs else None)
active = refresh.active_jobs()
is_preparing = any(
    each.kind in STARTED_HERE and each.id not in refresh.taken().newest_run for each in active
)
refresh.every(2 if is_preparing else None, lambda: show_data_set(task))

if runs:
    objective = open_kit(task, {}).task.objective
    is_learning = {each.job_id for each in runs} & {each.id for each in active}
    refresh.every(2 if is_learning else None, lambda: show_runs([x.name for x in runs], objective))
elif not job_in_url():
    st.subheader("No training run yet", anchor=False)
    st.text(
        "Start training runs GRPO on this task's verified reward. Without a GPU, a small model "
        "learns to write plans for the VLIW compiler."
    )

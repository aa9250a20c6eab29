"""The live part: the headline, the charts, and the run's card, completions and log."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from backend.training.summary import FUNNEL, describe_gain, warning_about
from dashboard.chart import live_chart
from dashboard.session import open_store
from dashboard.training import figures
from dashboard.training.details import show_card, show_completions
from dashboard.widgets.log import show_log
from dashboard.widgets.text import literal
from storage.records import Job, Run, Stage, Step
from verification.task import Objective

_METRICS = (
    *("reward", "reward_spread", "best", "median", "best_speedup", "episodes", "judged", *FUNNEL),
    *(
        "loss",
        "kl",
        "entropy",
        "length",
        "seconds",
        "gpu_seconds",
        "tokens_per_second",
        "peak_memory_bytes",
    ),
)
_SMALL_CHARTS = {
    "loss": "loss",
    "kl": "KL (nats)",
    "entropy": "entropy (nats)",
    "length": "length (tokens)",
}


def show_runs(names: Sequence[str], objective: Objective) -> None:
    store = open_store()
    runs = [run for name in names for run in store.runs.newest(1, name=name)]
    steps = {run.name: store.runs.steps(run.id) for run in runs}
    table = pd.concat([steps_table(name, steps[name]) for name in steps])
    run, job = runs[0], store.jobs.get(runs[0].job_id)
    own, grpo = table[table["run"] == run.name], table[table["stage"] == Stage.GRPO]

    if job.kind == "tune":
        _show_supervised(run, job, table)
        return
    if job.kind == "serve_env":
        _show_episodes(run, job, table, steps[run.name], objective)
        return
    _show_headline(own, job)
    if warning := warning_about(steps[run.name]):
        st.warning(warning, icon=":material/trending_flat:")
    key = "_".join(str(each.id) for each in runs)
    left, right = st.columns([11, 10], gap="large")
    with st.container(key="small_charts"):
        for column, (metric, title) in zip(st.columns(4), _SMALL_CHARTS.items(), strict=True):
            with column:
                live_chart(
                    figures.metric_figure(grpo, metric, title),
                    key=f"{metric}_{key}",
                    description=title,
                )
    with left, st.container(key="short_chart"):
        if grpo.empty:
            warm = table[table["stage"] == Stage.WARM_START]
            live_chart(
                figures.metric_figure(warm, "loss", "the warm start's loss"),
                key=f"warm_{key}",
                description="Warm start",
            )
        else:
            live_chart(figures.reward_figure(grpo), key=f"reward_{key}", description="Reward")
        if gain := describe_gain(steps[run.name]):
            st.text(gain)
    with right, st.container(key="stacked_charts"):
        live_chart(
            figures.objective_figure(grpo, objective),
            key=f"best_{key}",
            description=objective.title,
        )
        funnel = figures.funnel_figure(own[own["stage"] == Stage.GRPO])
        live_chart(funnel, key=f"funnel_{key}", description="Funnel")

    left, right = st.columns([11, 10], gap="large")
    with left:
        show_completions(run, steps[run.name])
    with right:
        show_card(run, own)
        show_log(job.id)


def _show_supervised(run: Run, job: Job, table: pd.DataFrame) -> None:
    steps = table[table["stage"] == Stage.WARM_START]
    own = steps[steps["run"] == run.name]
    losses = figures.smoothed(own["loss"]).dropna()
    with st.container(key="headline"):
        st.metric("Loss now, smoothed", f"{losses.iloc[-1]:.3f}" if len(losses) else None)
    st.progress(job.progress, literal(f"Job {job.id} is {job.state}. {job.message}"))
    left, right = st.columns([11, 10], gap="large")
    with left, st.container(key="short_chart"):
        live_chart(
            figures.metric_figure(steps, "loss", "loss"), key=f"sft_{run.id}", description="Loss"
        )
    with right:
        show_card(run, own)
        show_log(job.id)


def _show_episodes(
    run: Run, job: Job, table: pd.DataFrame, steps: Sequence[Step], objective: Objective
) -> None:
    episodes = table[table["stage"] == Stage.EPISODE]
    own = episodes[episodes["run"] == run.name]
    _show_headline(own, job, Stage.EPISODE)
    left, right = st.columns([11, 10], gap="large")
    with left, st.container(key="short_chart"):
        rewards = figures.reward_figure(episodes).update_xaxes(title_text="episode")
        live_chart(rewards, key=f"reward_{run.id}", description="Each episode's best reward")
    with right, st.container(key="stacked_charts"):
        best = figures.objective_figure(episodes, objective).update_xaxes(title_text="episode")
        live_chart(best, key=f"best_{run.id}", description=objective.title)
        funnel = figures.funnel_figure(own).update_xaxes(title_text="episodes")
        live_chart(funnel, key=f"funnel_{run.id}", description="Funnel")
    left, right = st.columns([11, 10], gap="large")
    with left:
        show_completions(run, steps)
    with right:
        show_log(job.id)


def steps_table(run: str, steps: Sequence[Step]) -> pd.DataFrame:
    metrics = pd.DataFrame([each.metrics for each in steps], columns=list(_METRICS), dtype=float)
    stages, numbers = [each.stage for each in steps], [each.number for each in steps]
    return metrics.assign(run=run, stage=stages, step=numbers).sort_values("step")


def _show_headline(own: pd.DataFrame, job: Job, stage: Stage = Stage.GRPO) -> None:
    grpo = own[own["stage"] == stage]
    judged, smoothed = grpo["judged"].sum(), figures.smoothed(grpo["reward"]).dropna()
    fastest, on_gpu = own["best_speedup"].max(), own["gpu_seconds"].notna().any()
    facts = {
        "Episodes": f"{grpo['episodes'].sum():,.0f}",
        "Success rate": f"{grpo['correct'].sum() / judged:.0%}" if judged else None,
        "Mean reward": f"{(grpo['reward'] * grpo['judged']).sum() / judged:.2f}"
        if judged
        else None,
        "Best speedup": None if pd.isna(fastest) else f"{fastest:,.1f}×",
        "Elapsed": _duration(own["seconds"].sum()),
        "GPU time": _duration(own["gpu_seconds"].sum()) if on_gpu else None,
    }
    main, *columns = st.columns([5, *[3] * len(facts)])
    with main, st.container(key="headline"):
        st.metric("Reward now, smoothed", f"{smoothed.iloc[-1]:.2f}" if len(smoothed) else None)
    for column, (label, value) in zip(columns, facts.items(), strict=True):
        column.metric(label, value)
    st.progress(job.progress, literal(f"Job {job.id} is {job.state}. {job.message}"))


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"

"""One export: its lineage, its stages, its probes and its files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from backend.runtime.modal.options import SUFFIX, is_on_modal
from backend.training.finetune.folder import REPORT
from backend.training.finetune.report import (
    SIDES,
    TITLES,
    describe_attempt,
    monitor_name,
    report_of,
    serving_commands,
)
from dashboard import access, actions
from dashboard.figures import bar_figure
from dashboard.session import open_store
from dashboard.widgets.chart import live_chart
from dashboard.widgets.code_view import show_log
from dashboard.widgets.download import download_link
from dashboard.widgets.text import in_words_of_the_page, literal, state_badge
from storage.records import Job

Report = Mapping[str, Any]

_LONGEST_QUESTION = 400


def show_export(job_id: int) -> None:
    store = open_store()
    job, report = store.jobs.get(job_id), report_of(store, job_id)
    left, right = st.columns([11, 10], gap="large")
    with left:
        _show_headline(job, report)
        if report:
            seconds = {TITLES[name]: report["timings"].get(name) for name in report["stages"]}
            figure = timings_figure(pd.DataFrame(seconds.items(), columns=["stage", "seconds"]))
            with st.container(key="shortest_chart"):
                live_chart(figure, key=f"timings_{job.id}", description="Stage timings")
    with right:
        if report:
            st.text(_lineage(report))
            _show_checks(report)
            _show_files(job, report)
    for probe in report["probes"] if report else ():
        _show_probe(probe)
    show_log(job.id)


def _show_headline(job: Job, report: Report | None) -> None:
    gguf = report and report["gguf"]
    size = megabytes(report["outputs"][gguf["file"]]["bytes"]) if report and gguf else None
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(key="headline"):
            st.metric(literal(f"{job.settings['name']}, as {job.settings['quant']}"), size)
        if report and report["epochs"]:
            run = {"run": monitor_name(report["name"]) + SUFFIX * is_on_modal(job.settings)}
            st.page_link(
                "training/view.py", label="Its loss", icon=":material/show_chart:", query_params=run
            )
        if job.state.resumable:
            st.button(
                "Go on", disabled=not access.may_act(), on_click=actions.resume, args=(job.id,)
            )
    if job.state.active:
        st.progress(job.progress, literal(f"Job {job.id} is {job.state}: {job.message}"))
    elif job.state.resumable:
        st.warning(literal(f"Job {job.id} {job.state}: {in_words_of_the_page(job.message)}"))


def _lineage(report: Report) -> str:
    rows = (report["data_check"] or {}).get("rows")
    trained = f"{report['epochs']} epochs on {report['data']}" + (
        f", {rows:,} rows" if rows else ""
    )
    adapter = "/".join(Path(report["adapter"]).parts[-2:]) if report["adapter"] else None
    made = [TITLES[name] for name in ("f16", "q4nx") if name in report["timings"]]
    made[1:1] = [report["gguf"]["type"]] if report["gguf"] else []
    steps = [report["base"], f"the adapter {adapter}" if adapter else trained, ", ".join(made)]
    return "\n→ ".join(filter(None, steps))


def _show_checks(report: Report) -> None:
    said = []
    if report["training"] and (cut := report["data_check"]["cut_off"]):
        said.append(f"{cut:,} rows are longer than the limit, and were cut off.")
    if report["gguf"]:
        types = ", ".join(
            f"{count} {name}" for name, count in report["gguf"]["tensor_types"].items()
        )
        said.append(f"The {report['gguf']['type']} file holds these tensors: {types}.")
    if report["q4nx"]:
        said += [*map(describe_attempt, report["q4nx"]["attempts"]), report["q4nx"]["note"]]
    st.caption(literal(" ".join(said)))


def _show_files(job: Job, report: Report) -> None:
    """A folder comes as one archive."""
    sizes: dict[str, int] = {}
    for name, file in report["outputs"].items():
        top = name.partition("/")[0]
        sizes[top] = sizes.get(top, 0) + file["bytes"]
    with st.container(horizontal=True, gap="xsmall"):
        for name, size in sizes.items():
            label, is_gone = f"{name}, {megabytes(size)}", not Path(report["folder"], name).exists()
            download_link(label, f"jobs/{job.id}/model/{name}", disabled=is_gone)
        download_link(REPORT, f"jobs/{job.id}/artifacts/{REPORT}")
    if report["gguf"]:
        st.code("\n".join(serving_commands(report)), "bash", wrap_lines=True)


def _show_probe(probe: Report) -> None:
    question = probe["question"]
    st.text(question if len(question) <= _LONGEST_QUESTION else question[:_LONGEST_QUESTION] + " …")
    for column, (side, title) in zip(
        st.columns(len(SIDES), border=True), SIDES.items(), strict=True
    ):
        with column:
            st.markdown(f"**{title}**")
            if answer := probe.get(side):
                if "status" in answer:
                    state_badge(answer["status"])
                    st.caption(literal(answer["message"].partition(". None of")[0]))
                tall = len(answer["text"]) > 600
                st.code(answer["text"], None, wrap_lines=True, height=220 if tall else None)


def timings_figure(stages: pd.DataFrame) -> go.Figure:
    """`stages` has `stage` and `seconds`, which is missing for one that is not finished."""
    seconds = stages["seconds"].astype(float)
    texts = ("not finished" if pd.isna(each) else f"{each:,.1f} s" for each in seconds)
    figure = bar_figure(stages["stage"], seconds.fillna(0), texts)
    figure.update_xaxes(title_text="time (s)", range=[0, 1.25 * max(seconds.fillna(0).max(), 1)])
    return figure.update_yaxes(autorange="reversed", dtick=1).update_layout(margin_t=0)


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.{0 if size >= 1e7 else 1}f} MB"

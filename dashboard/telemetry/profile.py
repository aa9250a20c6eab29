"""A candidate's profile, and the ways to get one."""

import html
from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from backend.catalog import task_settings
from backend.runtime.options import ProfileOptions
from backend.runtime.records import hints_of, profile_of, verdict_of
from dashboard import access, actions
from dashboard.figures import GREY, SERIES_COLOURS, empty_figure
from dashboard.session import open_store
from dashboard.widgets.chart import live_chart
from dashboard.widgets.deleting import delete_button
from dashboard.widgets.tables import show_table
from dashboard.widgets.text import literal
from storage.records import Job, StoredCandidate
from verification.core.options import option_named
from verification.core.verdict import Verdict
from verification.cuda.device_code.kernel import short_name
from verification.cuda.profiles.profile import Profile

_SEARCHED_JOBS = 50
_HEADLINES = {
    "l2_hit_percent": "L2 hit rate",
    "sm_percent": "SM throughput",
    "occupancy_percent": "Occupancy",
}
# With what each is divided by.
_COLUMNS = {
    "microseconds": ("Time (µs)", 1),
    **{key: (f"{title} (%)", 1) for key, title in _HEADLINES.items()},
    "dram_bytes_per_second": ("DRAM (GB/s)", 1e9),
    "dram_percent": ("DRAM (% of peak)", 1),
    "l2_bytes_per_second": ("L2 (GB/s)", 1e9),
    "l2_percent": ("L2 (% of peak)", 1),
    "shared_percent": ("Shared memory (% of peak)", 1),
    "registers": ("Registers", 1),
    "shared_bytes": ("Shared (B)", 1),
    "threads": ("Threads", 1),
}
WORK = {"flops": "FLOP", "double_flops": "FP64 FLOP", "instructions": "warp instructions"}

_GIGA, _MARGIN, _MOST_KERNELS = 1e9, 10, 8


def show_profile_buttons(stored: StoredCandidate) -> None:
    made_by, allowed = open_store().jobs.get(stored.job_id), access.may_act()
    settings = task_settings(made_by.task, made_by.settings) | {"candidate": stored.id}
    if st.button("Profile", icon=":material/query_stats:", type="primary", disabled=not allowed):
        actions.submit("profile", made_by.task, settings)
        st.rerun()
    with st.popover("Import a profile", disabled=not allowed):
        st.code("ncu --set full --csv --page raw PROGRAM > profile.csv", "bash")
        st.code("rocprofv3 --kernel-trace --output-format csv -- PROGRAM", "bash")
        label, key = "The CSV files of one run, from any machine", f"profile_files_{stored.id}"
        uploads = st.file_uploader(label, accept_multiple_files=True, key=key)
        if st.button("Import", disabled=not uploads) and (
            path := actions.keep_files(
                option_named(ProfileOptions, "csv"),
                {file.name: file.getvalue() for file in uploads},
            )
        ):
            actions.submit("profile", made_by.task, settings | {"csv": str(path)})
            st.rerun()


def show_profile(stored: StoredCandidate) -> None:
    store = open_store()
    if (job := _last_job(stored)) and (job.state.active or job.state.resumable):
        say = st.info if job.state.active else st.warning
        say(literal(f"Job {job.id} {job.state}: {job.message}"))
    profile = profile_of(store, task := store.jobs.get(stored.job_id).task, stored.digest)
    if profile is None:
        st.text("It has no profile yet. Profile needs a GPU, and Nsight Compute or rocprofv3.")
        return
    verdict, longest = verdict_of(store, stored.id), profile.kernels[0]
    st.text(f"{_origin(profile)} Its longest kernel is {short_name(longest.name)}.")
    if profile.imported_from and verdict and not _names_a_kernel_of(profile, verdict):
        st.warning("None of its kernels has a name from this candidate. Is it the right file?")
    for note in profile.notes:
        st.warning(literal(note))
    if profile.imported_from and (
        job := store.jobs.find(store.profiles.job_of_newest(task, stored.digest))
    ):
        delete_button(job, "Remove this profile")
    for column, (key, title) in zip(st.columns(len(_HEADLINES)), _HEADLINES.items(), strict=True):
        value = longest.figures.get(key)
        column.metric(title, None if value is None else f"{value:.1f}%")
    table = pd.DataFrame([each.figures for each in profile.kernels])
    table["kernel"] = [short_name(each.name) for each in profile.kernels]
    _show_roofline(table, stored.id)
    show_table(pd.DataFrame(_columns(profile, table)), "profile", key="profile", placeholder="")
    for hint in hints_of(profile, verdict):
        st.markdown(f":material/lightbulb: {literal(hint)}")


def _last_job(stored: StoredCandidate) -> Job | None:
    jobs = open_store().jobs.newest(_SEARCHED_JOBS, kind="profile")
    return next((job for job in jobs if job.settings["candidate"] == stored.id), None)


def _origin(profile: Profile) -> str:
    device = f" on {profile.device}" if profile.device else ""
    imported = f", imported from {profile.imported_from}" if profile.imported_from else ""
    return f"By {profile.profiler}{device}{imported}."


def _names_a_kernel_of(profile: Profile, verdict: Verdict) -> bool:
    own = [each["name"] for each in verdict.metrics.get("kernels", ())]
    return not own or any(name in each.name for name in own for each in profile.kernels)


def _columns(profile: Profile, table: pd.DataFrame) -> Mapping[str, object]:
    counters = {key: (key.removeprefix("counter "), 1) for key in map(str, table) if " " in key}
    return {"Kernel": table["kernel"], "Launches": [each.launches for each in profile.kernels]} | {
        title: (table[key] / unit).round(1)
        for key, (title, unit) in (_COLUMNS | counters).items()
        if key in table
    }


def _show_roofline(table: pd.DataFrame, candidate_id: int) -> None:
    def usable(work: str) -> pd.DataFrame:
        rates = table.reindex(columns=[f"{work}_per_second", "dram_bytes_per_second"])
        return table[rates.gt(0).all(axis="columns")]

    if not (offered := [work for work in WORK if not usable(work).empty]):
        st.caption("A roofline needs counts of operations and of DRAM traffic, which this lacks.")
        return
    work = offered[0]
    if offered[1:]:
        work = st.segmented_control(
            "Roofline", offered, default=work, required=True, format_func=WORK.__getitem__
        )
    with st.container(key="short_chart"):
        figure = roofline_figure(usable(work), work)
        live_chart(figure, key=f"roofline_{candidate_id}_{work}", description="Roofline")


def roofline_figure(kernels: pd.DataFrame, work: str) -> go.Figure:
    """Its rows are a profile's figures, with `kernel`. Without peaks there is no roof."""
    kernels, figure = kernels.head(_MOST_KERNELS), empty_figure()
    rates = kernels[f"{work}_per_second"]
    intensities = rates / kernels["dram_bytes_per_second"]
    peaks = kernels.reindex(columns=[f"peak_{work}_per_second", "peak_dram_bytes_per_second"]).max()
    if peaks.gt(0).all():
        top, bandwidth = peaks
        ridge = top / bandwidth
        ends = min(intensities.min(), ridge) / _MARGIN, max(intensities.max(), ridge) * _MARGIN
        along = np.array([ends[0], ridge, ends[1]])
        figure.add_scatter(
            name=f"roof: {bandwidth / _GIGA:,.0f} GB/s, {top / _GIGA:,.0f} G {WORK[work]}/s",
            x=along.tolist(),
            y=(np.minimum(along * bandwidth, top) / _GIGA).tolist(),
            mode="lines",
            line={"color": GREY, "width": 3},
        )
    points = zip(kernels["kernel"], intensities, rates, SERIES_COLOURS, strict=False)
    for name, intensity, rate, colour in points:
        marker = {"color": colour, "size": 16}
        figure.add_scatter(
            name=html.escape(name), x=[intensity], y=[rate / _GIGA], mode="markers", marker=marker
        )
    logarithmic = {"type": "log", "tickformat": ",~r", "dtick": 1}
    figure.update_xaxes(title_text=f"{WORK[work]} for each byte of DRAM traffic", **logarithmic)
    figure.update_yaxes(title_text=f"G {WORK[work]}/s", **logarithmic)
    return figure.update_layout(showlegend=True)

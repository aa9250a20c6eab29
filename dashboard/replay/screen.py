"""One moment of a job."""

from typing import NamedTuple

import streamlit as st

from dashboard.drawing import drawing_of
from dashboard.replay.timeline import Timeline, clock, date_of
from dashboard.shared import shared
from dashboard.widgets.chart import live_chart
from dashboard.widgets.text import literal
from dashboard.widgets.times import local_time
from dashboard.widgets.verdict import show_verdict
from verification.core.verdict import Verdict

_LOG_LINES, _LOG_HEIGHT = 60, 200


class Frame(NamedTuple):
    facts: dict[str, str]
    drawings: dict[str, str]
    verdict: tuple[int, Verdict] | None
    log: str


def show_marking(timeline: Timeline) -> None:
    origin = timeline.origin
    date = date_of(local_time(origin.created_at))
    imported = " Its verdicts are imported." * (timeline.job.is_recording)
    text = f"A recording of {origin.title}, from {date}, on {origin.device}. Nothing is running."
    st.warning(literal(text + imported), icon=":material/fiber_smart_record:")


def show_moment(timeline: Timeline, seconds: float) -> None:
    frame, key = _frame(timeline, seconds), f"{timeline.origin.created_at}"
    facts = frame.facts or {"Time": clock(seconds)}
    st.progress(
        seconds / timeline.seconds, literal(f"{clock(seconds)} of {clock(timeline.seconds)}")
    )
    main, side = st.columns([11, 10], gap="large")
    with main, st.container(key="headline"):
        label, value = next(iter(facts.items()))
        st.metric(label, literal(value))
    with side, st.container(horizontal=True, gap="large"):
        for label, value in list(facts.items())[1:]:
            st.metric(label, literal(value), width="content")
    for place, (title, drawing) in enumerate(frame.drawings.items()):
        size = f"small_charts_{place}" if place else "shortest_chart"
        with side if place else main, st.container(key=size):
            live_chart(drawing, key=f"{title}_{key}", description=title)
    with main, st.container(height=_LOG_HEIGHT, autoscroll=True, border=False, key="log"):
        st.code(frame.log or "Nothing is logged yet.", language=None, wrap_lines=True)
    if frame.verdict:
        with side, st.container(border=True, key="verdict"):
            show_verdict(frame.verdict[1])


@shared
def _frame(timeline: Timeline, seconds: float) -> Frame:
    drawings = {title: drawing_of(x) for title, x in timeline.figures_at(seconds).items()}
    log = timeline.log_at(seconds, _LOG_LINES)
    return Frame(timeline.facts_at(seconds), drawings, timeline.telling_verdict(seconds), log)

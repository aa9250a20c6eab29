"""Replay: any job that has ended, played again at a chosen speed. It needs no worker or network."""

from typing import NamedTuple

import streamlit as st

from dashboard import refresh
from dashboard.drawing import drawing_of
from dashboard.replay.controls import Player, choose_timeline, show_import
from dashboard.replay.slider import playhead_slider
from dashboard.replay.timeline import Timeline, clock, date_of
from dashboard.session import shared
from dashboard.widgets.chart import live_chart
from dashboard.widgets.text import literal, local_time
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
    label = f"{clock(seconds)} of {clock(timeline.seconds)}"
    playhead_slider(seconds / timeline.seconds, label, player.jump)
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


with st.container(horizontal=True, vertical_alignment="center"):
    timeline = choose_timeline()
    player = Player(str(timeline.origin.created_at), timeline.seconds)
    player.show_controls()
    show_import()
show_marking(timeline)
was_playing = player.head.is_playing


def show_now() -> None:
    if was_playing and not player.head.is_playing:
        st.rerun()  # The button must say Play again.
    show_moment(timeline, player.head.now)


refresh.every(0.5 if was_playing else None, show_now)

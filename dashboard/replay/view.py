"""Replay: any job that has ended, played again at a chosen speed. It needs no worker or network."""

import streamlit as st

from dashboard import refresh
from dashboard.replay.player import Player
from dashboard.replay.screen import show_marking, show_moment
from dashboard.replay.sources import choose_timeline, show_import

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

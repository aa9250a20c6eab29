"""Where in a job the visitor is, and how fast that moves."""

import time
from dataclasses import dataclass, replace

import streamlit as st

SPEEDS = (1, 2, 5, 10, 30, 60, 120, 600, 3600, 21_600)

_USUAL_SECONDS = 60


@dataclass(frozen=True)
class Playhead:
    length: float
    speed: int
    position: float
    playing_since: float | None = None

    @classmethod
    def at_end_of(cls, length: float) -> "Playhead":
        """Its speed plays the whole in about a minute."""
        speed = next((each for each in SPEEDS if length / each <= 1.1 * _USUAL_SECONDS), SPEEDS[-1])
        return cls(length, speed, length)

    @property
    def now(self) -> float:
        played = time.monotonic() - self.playing_since if self.playing_since else 0
        return min(self.position + played * self.speed, self.length)

    @property
    def is_playing(self) -> bool:
        return self.playing_since is not None and self.now < self.length

    def moved(self, position: float, speed: int | None = None) -> "Playhead":
        since = time.monotonic() if self.is_playing else None
        return replace(self, position=position, speed=speed or self.speed, playing_since=since)

    def paused(self) -> "Playhead":
        return replace(self, position=self.now, playing_since=None)

    def playing(self) -> "Playhead":
        position = self.now if self.now < self.length else 0
        return replace(self, position=position, playing_since=time.monotonic())


class Player:
    def __init__(self, name: str, length: float) -> None:
        self._key = f"playhead_{name}_{length}"
        st.session_state.setdefault(self._key, Playhead.at_end_of(length))

    @property
    def head(self) -> Playhead:
        head: Playhead = st.session_state[self._key]
        return head

    def show_controls(self) -> None:
        state, speed = st.session_state, f"{self._key}_speed"
        # A new slider on Play, or a slow browser's word of the old place would count as a jump.
        place = f"{self._key}_place_{self.head.is_playing}"
        # Two buttons and no toggle, so that a click that is heard twice does not undo itself.
        pause, play = ("Pause", "pause", Playhead.paused), ("Play", "play_arrow", Playhead.playing)
        label, icon, change = pause if self.head.is_playing else play
        st.button(
            label,
            key=icon,
            icon=f":material/{icon}:",
            type="primary",
            on_click=lambda: self._set(change(self.head)),
        )
        state[speed], state[place] = self.head.speed, round(100 * self.head.now / self.head.length)
        st.selectbox(
            "Speed",
            SPEEDS,
            format_func="{:,}×".format,
            key=speed,
            on_change=lambda: self._set(self.head.moved(self.head.now, state[speed])),
            label_visibility="collapsed",
            width=120,
        )
        st.slider(
            "Jump to",
            0,
            100,
            format="%d%%",
            key=place,
            on_change=lambda: self._set(self.head.moved(state[place] / 100 * self.head.length)),
            label_visibility="collapsed",
        )

    def _set(self, head: Playhead) -> None:
        st.session_state[self._key] = head

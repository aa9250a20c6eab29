"""A slider that moves as a recording plays. Streamlit's would take its own movement for a jump."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from dashboard.widgets.components import component

_KEY = "playhead"
_HTML = """<label style="display: flex; gap: 1rem; white-space: nowrap">
<input type="range" aria-label="Jump to" min="0" max="100" step="any" value="0"
  style="flex: 1; accent-color: var(--st-primary-color)"><span></span></label>"""


def playhead_slider(share: float, label: str, on_jump: Callable[[float], None]) -> None:
    def jump() -> None:
        if isinstance(percent := st.session_state[_KEY].get("jumped"), int | float):
            on_jump(min(max(percent / 100, 0), 1))

    data = {"percent": 100 * share, "label": label}
    component(Path(__file__).parent, _HTML)(key=_KEY, data=data, on_jumped_change=jump)

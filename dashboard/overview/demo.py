"""The one button that fills an empty store with real work."""

import streamlit as st

from backend import demo
from dashboard import access, actions, refresh
from dashboard.widgets.text import literal


def show_invitation() -> None:
    st.title("Make a kernel faster, and trust the verdict", anchor=False)
    st.text(
        "The demo starts real jobs. A search takes a VLIW kernel from 147,734 cycles to under "
        "1,363, while the verifier catches a race in a CUDA kernel and draws it. It needs no GPU."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        _button(is_first=True)
        st.page_link("live/view.py", label="Edit a kernel", icon=":material/edit:")
        st.page_link("replay/view.py", label="Play a recording", icon=":material/history:")
    st.caption(literal(" ".join(demo.caveats())))


def show_demo() -> None:
    if not refresh.taken().active_jobs:
        _button(is_first=False)


def _button(*, is_first: bool) -> None:
    st.button(
        "Run the demo",
        icon=":material/play_arrow:",
        type="primary" if is_first else "tertiary",
        help=None if is_first else literal(" ".join(demo.caveats())),
        on_click=actions.run_demo,
        disabled=not access.may_act(),
    )

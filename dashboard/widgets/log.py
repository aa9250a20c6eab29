"""The end of a job's log."""

import streamlit as st

from dashboard.session import open_store
from dashboard.widgets.times import local_time

_HEIGHT = 270


def show_log(job_id: int) -> None:
    lines = open_store().journal.lines(job_id)
    with st.container(height=_HEIGHT, autoscroll=True, border=False, key="log"):
        log = "\n".join(f"{local_time(line.created_at):%H:%M:%S}  {line.text}" for line in lines)
        st.code(log or "Nothing is logged yet.", language=None, wrap_lines=True)

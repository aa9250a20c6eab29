"""The end of a job's log."""

from datetime import timedelta

import streamlit as st

from dashboard.session import open_store
from dashboard.widgets.times import local_time

_HEIGHT = 270


def show_log(job_id: int) -> None:
    lines, epoch = open_store().journal.lines(job_id), local_time(0)
    with st.container(height=_HEIGHT, autoscroll=True, border=False, key="log"):
        log = "\n".join(
            f"{epoch + timedelta(seconds=x.created_at):%H:%M:%S}  {x.text}" for x in lines
        )
        st.code(log or "Nothing is logged yet.", language=None, wrap_lines=True)

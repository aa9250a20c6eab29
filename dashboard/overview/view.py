"""Overview: each task's best result, what is running, how verdicts fell, and the devices."""

import streamlit as st

from dashboard import refresh
from dashboard.overview.activity import show_activity
from dashboard.overview.bests import show_bests
from dashboard.overview.demo import show_demo, show_invitation
from dashboard.overview.health import show_health

# Links to this address that name a selection are Live Optimization's.
if {"task", "job", "candidate", "evaluation", "sample"} & st.query_params.keys():
    st.switch_page("live/view.py", query_params=st.query_params.to_dict())


def show_results() -> None:
    show_bests()
    show_activity()


if refresh.taken().newest_job:
    refresh.every(1 if refresh.taken().active_jobs else None, show_results)
    show_demo()
else:
    show_invitation()
refresh.every(3, show_health)

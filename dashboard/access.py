"""Who may start and stop work. Running a kernel is running code, so: only this machine's user."""

import streamlit as st

from backend.access import is_direct_loopback

READ_ONLY = "Read-only: only a browser on the dashboard's own machine, at 127.0.0.1, can run jobs."


def may_act() -> bool:
    return is_direct_loopback(st.context.ip_address, st.context.headers.to_dict())

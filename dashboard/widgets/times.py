"""Times, in the visitor's time zone."""

from datetime import UTC, datetime, timedelta

import streamlit as st


def local_time(unix_seconds: float) -> datetime:
    offset = timedelta(minutes=st.context.timezone_offset or 0)
    return datetime.fromtimestamp(unix_seconds, UTC).replace(tzinfo=None) - offset

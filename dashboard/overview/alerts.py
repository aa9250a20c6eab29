"""The newest alerts, whether or not their trouble is over."""

import streamlit as st

from dashboard.session import open_store
from dashboard.widgets.text import literal, local_time, state_badge
from storage.clock import SILENT_SECONDS
from storage.records import Alert

_LISTED, _ON_TOP, _RECENT_SECONDS = 50, 3, 86_400


def show_alerts() -> None:
    """Those of the last day come first on the page, and the rest are folded away."""
    store = open_store()
    alerts, now = store.alerts.newest(_LISTED), store.telemetry.now()
    recent = [each for each in alerts if each.last_at > now - _RECENT_SECONDS][:_ON_TOP]
    with st.container(gap="xxsmall", key="alerts"):
        for each in recent:
            _show(each, now)
        if others := alerts[len(recent) :]:
            with st.expander(f"Earlier alerts ({len(others)})"):
                for each in others:
                    _show(each, now)


def _show(alert: Alert, now: float) -> None:
    goes_on, first = alert.last_at > now - SILENT_SECONDS, local_time(alert.first_at)
    when = f"{first:%b %d, %H:%M}" + (
        " until now" if goes_on else f" to {local_time(alert.last_at):%H:%M}"
    )
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        state_badge("failed" if goes_on else "warning", alert.kind)
        said = literal(f"{alert.subject}: {alert.message}")
        st.markdown(f"{said} :gray[{literal(when)}]", width="stretch")

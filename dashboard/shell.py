"""What surrounds every page: navigation, and the banners about the system's state."""

from pathlib import Path

import streamlit as st

from dashboard import access, actions, pulse
from dashboard.server import stay_offline
from dashboard.session import open_store
from dashboard.widgets.text import literal
from storage.errors import StoreError
from verification.sandbox import confinement

_HERE = Path(__file__).parent


def show_app() -> None:
    stay_offline()
    st.set_page_config(page_title="KernelForge", page_icon=_HERE / "icon.svg", layout="wide")
    st.logo(str(_HERE / "icon.svg"), size="large")
    st.html(_HERE / "style.css")
    pages = [
        st.Page("views/live.py", title="Live Optimization", icon=":material/speed:", default=True),
        st.Page("views/pac.py", title="PAC Verification", icon=":material/verified:"),
        st.Page("views/training.py", title="Training Monitor", icon=":material/model_training:"),
        st.Page("views/models.py", title="Models", icon=":material/deployed_code:"),
        st.Page("views/telemetry.py", title="Hardware Telemetry", icon=":material/memory:"),
        st.Page("views/explorer.py", title="Compiler Explorer", icon=":material/code:"),
        st.Page("views/jobs.py", title="Jobs", icon=":material/list_alt:"),
    ]
    page = st.navigation(pages, position="top")
    try:
        activity = pulse.take()
    except StoreError as error:
        st.error(literal(str(error)))
        return
    with st.container():
        _banners(has_worker=activity.has_worker)
    page.run()
    pulse.rerun_on_change()


def _banners(*, has_worker: bool) -> None:
    if not access.may_act():
        st.info(access.READ_ONLY, icon=":material/visibility:")
    elif not confinement().active:
        st.warning(confinement().detail, icon=":material/gpp_maybe:")
    if open_store().warning and open_store().database.file:
        st.warning(literal(str(open_store().warning)), icon=":material/storage:")
    if not has_worker:
        _no_worker_banner()


@st.fragment(run_every=2)
def _no_worker_banner() -> None:
    if actions.worker_is_starting():
        st.info("A worker is starting.", icon=":material/hourglass_top:")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning("No worker is running, so jobs wait in the queue.", icon=":material/power_off:")
        st.button("Start a worker", on_click=actions.start_worker, disabled=not access.may_act())

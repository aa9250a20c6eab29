"""What surrounds every page: navigation, and the banners about the system's state."""

from pathlib import Path

import streamlit as st

from dashboard import access, actions, refresh
from dashboard.server import stay_offline
from dashboard.session import open_store
from dashboard.url import NotFoundError, note_visit, replace_url
from dashboard.widgets.deleting import show_question
from dashboard.widgets.text import literal, refusal_toast, show_recent_refusal
from storage.errors import StoreError
from verification.core.errors import InputError
from verification.sandbox import confinement

_HERE = Path(__file__).parent
# Each file with its title and its icon. The first is the home page.
PAGES = {
    "overview": ("Overview", "home"),
    "live": ("Live Optimization", "speed"),
    "leaderboard": ("Leaderboard", "trophy"),
    "check": ("Check", "bug_report"),
    "pac": ("PAC Verification", "verified"),
    "training": ("Training Monitor", "model_training"),
    "models": ("Models", "deployed_code"),
    "telemetry": ("Hardware Telemetry", "memory"),
    "explorer": ("Compiler Explorer", "code"),
    "inspector": ("Inspector", "grid_on"),
    "replay": ("Replay", "history"),
    "jobs": ("Jobs", "list_alt"),
}


def show_app() -> None:
    stay_offline()
    st.set_page_config(page_title="KernelForge", page_icon=_HERE / "icon.svg", layout="wide")
    st.logo(str(_HERE / "icon.svg"), size="large")
    st.html(_HERE / "style.css")
    pages = [
        st.Page(
            f"{name}/view.py",
            title=title,
            icon=f":material/{icon}:",
            url_path=name,
            default=not place,
        )
        for place, (name, (title, icon)) in enumerate(PAGES.items())
    ]
    page = st.navigation(pages, position="top")
    note_visit(page.url_path)
    try:
        activity = refresh.take()
        with st.container():
            _banners(has_worker=activity.has_worker)
        page.run()
        show_question()
    except NotFoundError as error:
        st.error(literal(str(error)), icon=":material/search_off:")
        st.button("Show what there is", on_click=replace_url, args=({},))
    except StoreError as error:
        refresh.show_outage(error)
    show_recent_refusal()
    refresh.check_for_changes()


def _banners(*, has_worker: bool) -> None:
    if refusal := access.visitor().refusal:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info(literal(refusal), icon=":material/visibility:")
            if access.password_would_help():
                _password_field()
    elif not confinement().active:
        st.warning(confinement().detail, icon=":material/gpp_maybe:")
    if (warning := open_store().warning) and open_store().database.file:
        st.warning(literal(warning), icon=":material/storage:")
    if not (has_worker or open_store().database.read_only_file):
        _no_worker_banner()


def _password_field() -> None:
    """It has no callback, as a rerun that cuts one short would lose the guess."""
    guesses = st.session_state.get("guesses", 0)
    if guess := st.text_input(
        "Password",
        type="password",
        key=f"password_{guesses}",
        placeholder="Password",
        label_visibility="collapsed",
        width=260,
    ):
        try:
            access.unlock(guess)
        except InputError as error:
            refusal_toast(str(error))
        st.session_state["guesses"] = guesses + 1  # The new field is empty.
        refresh.rerun_after_the_page()


@st.fragment(run_every=2)
def _no_worker_banner() -> None:
    if actions.worker_is_starting():
        st.info("A worker is starting.", icon=":material/hourglass_top:")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning("No worker is running, so jobs wait in the queue.", icon=":material/power_off:")
        st.button("Start a worker", on_click=actions.start_worker, disabled=not access.may_act())

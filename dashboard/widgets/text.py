"""Shows states, times and other people's text."""

import re
import time
from datetime import UTC, datetime, timedelta
from typing import Literal

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

_LAST_REFUSAL, _REPEATED_SECONDS = "last_refusal", 5
_FLAG, _OTHER_PROGRAM = re.compile(r"(?<![\w-])--([a-z][a-z-]+)"), re.compile(r"\b(ncu|pip) ")
_NO_FIELD = {"from": "Upload"}
_Colour = Literal["blue", "green", "red", "orange", "gray"]
# Each has an icon too, so that colour is never the only sign.
_LOOKS: dict[str, tuple[_Colour, str]] = {
    "correct": ("green", "check_circle"),
    "passed": ("green", "check_circle"),
    "finished": ("green", "check_circle"),
    "running": ("blue", "play_circle"),
    "ok": ("green", "check_circle"),
    "queued": ("gray", "schedule"),
    "absent": ("gray", "do_not_disturb_on"),
    "warning": ("orange", "warning"),
    "skipped": ("gray", "do_not_disturb_on"),
    "not_evaluated": ("gray", "help"),
    "stopped": ("orange", "stop_circle"),
    "interrupted": ("orange", "power_off"),
    "timeout": ("orange", "timer_off"),
}


def state_badge(state: str, label: str | None = None) -> None:
    """For a verdict's status, a stage's outcome or a job's state."""
    colour, icon = _LOOKS.get(state, ("red", "cancel"))
    st.badge(label or state.replace("_", " "), color=colour, icon=f":material/{icon}:")


def refusal_toast(reason: str) -> None:
    """The shell shows it after the page, unless only a fragment is running."""
    st.session_state[_LAST_REFUSAL] = reason, None
    if (run := get_script_run_ctx()) and run.fragment_ids_this_run:
        show_recent_refusal()


def show_recent_refusal() -> None:
    """For some seconds, as a rerun drops a toast unseen. In the same place it is not doubled."""
    reason, first_shown = st.session_state.get(_LAST_REFUSAL, (None, None))
    # Not from the refusal itself: on a busy machine the page may take longer than that.
    st.session_state[_LAST_REFUSAL] = reason, (first_shown := first_shown or time.monotonic())
    if reason and time.monotonic() - first_shown < _REPEATED_SECONDS:
        st.toast(literal(reason), icon=":material/error:", duration="long")


def label_of(option_name: str) -> str:
    words = option_name.replace("_", " ").replace("-", " ").capitalize()
    return words.replace("url", "URL").replace("Lora", "LoRA")


def in_words_of_the_page(message: str) -> str:
    """Our messages name flags, where a page has fields. Another program's flags stay."""
    if _OTHER_PROGRAM.search(message):
        return message
    return _FLAG.sub(lambda found: f"“{_NO_FIELD.get(found[1]) or label_of(found[1])}”", message)


def literal(text: str) -> str:
    """For elements that only take Markdown: no link, image or formula comes alive in the result."""
    # Escaping does not stop a bare address from becoming a link; an invisible joiner does.
    text = re.sub(r"(?i)(:(?=//)|www(?=\.)|@)", "\\1\N{WORD JOINER}", " ".join(text.split()))
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def local_time(unix_seconds: float) -> datetime:
    offset = timedelta(minutes=st.context.timezone_offset or 0)
    return datetime.fromtimestamp(unix_seconds, UTC).replace(tzinfo=None) - offset

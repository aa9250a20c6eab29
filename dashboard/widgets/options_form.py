"""Form widgets from an options model."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from verification.options import options_of


def options_form(
    model: type[Any], initial: Mapping[str, object], *, leave_out: tuple[str, ...] = ()
) -> dict[str, object]:
    """The values as typed. They are checked when used, with the same messages as the commands."""
    values: dict[str, object] = {}
    for option in options_of(model):
        if option.name in leave_out:
            continue
        start = initial.get(option.name, option.default)
        key = f"option_{option.name}"
        if key not in st.session_state:
            st.session_state[key] = (
                f"{start:.12g}" if isinstance(start, float) else str("" if start is None else start)
            )
        label = option.name.replace("_", " ").capitalize()
        typed = st.text_input(label, key=key, help=option.help, persist_state="session")
        values[option.name] = typed.strip() or None
    return values

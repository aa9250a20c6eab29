"""Form widgets from an options model."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dashboard import access, actions
from dashboard.widgets.text import literal
from verification.core.options import Option, options_of

_WIDTH_IN_A_ROW, _CHOICE_WIDTH_IN_A_ROW = 110, 175


def options_form(
    model: type[Any],
    initial: Mapping[str, object],
    *,
    leave_out: tuple[str, ...] = (),
    places: Mapping[str, DeltaGenerator] | None = None,
    scope: str = "",
) -> dict[str, object]:
    """The values as typed. They are checked when used, with the same messages as the commands.

    `places` gives the rows that some options go into.
    Forms with the same `scope` share their values.
    """
    values: dict[str, object] = {}
    for option in options_of(model):
        if option.name in leave_out:
            continue
        start, key = initial.get(option.name, option.default), f"option_{scope}_{option.name}"
        if option.is_switch:
            st.session_state.setdefault(key, bool(start))
            values[option.name] = (
                (places or {})
                .get(option.name, st)
                .checkbox(_label(option), key=key, help=option.help, persist_state="session")
            )
            continue
        if key not in st.session_state:
            st.session_state[key] = (
                f"{start:.12g}" if isinstance(start, float) else str("" if start is None else start)
            )
        row = (places or {}).get(option.name)
        with row or nullcontext():
            if option.is_file:
                _file_picker(option, key)
            else:
                _field(option, key, in_a_row=row is not None)
        values[option.name] = st.session_state[key].strip() or None
    return values


def _label(option: Option) -> str:
    return option.name.replace("_", " ").capitalize().replace("url", "URL").replace("Lora", "LoRA")


def _field(option: Option, key: str, *, in_a_row: bool) -> None:
    label = _label(option)
    narrow = _CHOICE_WIDTH_IN_A_ROW if option.choices else _WIDTH_IN_A_ROW
    width: int | Literal["stretch"] = narrow if in_a_row else "stretch"
    common: dict[str, Any] = {"key": key, "help": option.help, "persist_state": "session"}
    if option.choices:
        titles = option.choices
        st.selectbox(label, list(titles), format_func=titles.__getitem__, width=width, **common)
    else:
        st.text_input(label, width=width, **common)


def _file_picker(option: Option, key: str) -> None:
    """The option's value is the path of the store's copy."""
    uploads = st.session_state.setdefault(f"{key}_uploads", 0)  # A new key empties the uploader.
    uploader = f"{key}_uploader_{uploads}"

    def take() -> None:
        if file := st.session_state[uploader]:
            st.session_state[f"{key}_uploads"] += 1
            if path := actions.keep_files(option, {file.name: file.getvalue()}):
                st.session_state[key] = str(path)

    if chosen := st.session_state[key]:
        st.button(
            literal(Path(chosen).name[:24]),
            icon=":material/close:",
            help=f"Go on without this {_label(option).lower()}.",
            on_click=lambda: st.session_state.update({key: ""}),
        )
    else:
        with st.popover(f"Own {option.name.removesuffix('_file')}", disabled=not access.may_act()):
            st.file_uploader(option.help, key=uploader, on_change=take)

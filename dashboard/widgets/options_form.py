"""Form widgets from an options model."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dashboard import actions
from dashboard.widgets.text import label_of, literal
from dashboard.widgets.uploads import Uploads, upload_button
from verification.core.options import Option, options_of

_WIDTH_IN_A_ROW, _CHOICE_WIDTH_IN_A_ROW = 100, 155


def options_form(
    model: type[Any],
    initial: Mapping[str, object],
    *,
    leave_out: tuple[str, ...] = (),
    places: Mapping[str, DeltaGenerator] | None = None,
    scope: str = "",
    imposed: Collection[str] = (),
) -> dict[str, object]:
    """The values as typed. They are checked when used, with the same messages as the commands.

    `places` gives the rows that some options go into.
    Forms with the same `scope` share their values. Those that are `imposed` start anew.
    """
    values: dict[str, object] = {}
    for option in options_of(model):
        if option.name in leave_out:
            continue
        start, key = initial.get(option.name, option.default), f"option_{scope}_{option.name}"
        is_new = key not in st.session_state or option.name in imposed
        if option.is_switch:
            if is_new:
                st.session_state[key] = bool(start)
            values[option.name] = (
                (places or {})
                .get(option.name, st)
                .checkbox(label_of(option.name), key=key, help=option.help, persist_state="session")
            )
            continue
        if is_new:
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


def _field(option: Option, key: str, *, in_a_row: bool) -> None:
    label = label_of(option.name)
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

    def take(uploads: Uploads) -> bool:
        st.session_state[key] = str(path := actions.keep_files(option, uploads) or "")
        return bool(path)

    if chosen := st.session_state[key]:
        st.button(
            literal(Path(chosen).name[:24]),
            icon=":material/close:",
            help=f"Go on without this {label_of(option.name).lower()}.",
            on_click=lambda: st.session_state.update({key: ""}),
        )
    else:
        upload_button(f"Own {option.name.removesuffix('_file')}", option.help, key, take)

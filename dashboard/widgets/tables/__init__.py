"""Tables, each with its download."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.widgets.components import component

_HTML = '<button class="download plain">\nCSV</button>'
_NUMBER = re.compile(r"[-+]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?(e[-+]?\d+)?")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def show_table(table: pd.DataFrame, name: str, *, key: str, **looks: Any) -> None:
    st.dataframe(table, hide_index=True, key=key, **looks)
    csv_button(lambda: table, name, key=key)


def csv_button(table: Callable[[], pd.DataFrame], name: str, *, key: str) -> None:
    """The text is made on a click and sent to that browser, so there is no file to go missing."""
    asked = (st.session_state.get(key := f"{key}_csv") or {}).get("asked")
    data = {"name": f"{name}.csv", "asked": asked, "text": asked and as_csv(table())}
    button = component(Path(__file__).parent, _HTML, isolate_styles=False)
    button(key=key, data=data, on_asked_change=lambda: None, width="content")


def as_csv(table: pd.DataFrame, *, has_header: bool = True) -> str:
    """The file gets a byte order mark, without which Excel misreads a µ."""
    cells = table.map(_cell).rename(columns=_cell)
    text = "\N{BYTE ORDER MARK}" * has_header + cells.to_csv(
        index=False, header=has_header, quoting=1
    )
    return text.encode(errors="replace").decode()


def _cell(value: Any) -> Any:
    """A number stays one, and text never becomes a formula."""
    if not isinstance(value, str):
        return value
    if _NUMBER.fullmatch(value):
        return value.replace(",", "")
    return f"'{value}" if _FORMULA.match(value) else value

"""Tables, each with its download."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

_NUMBER = re.compile(r"[-+]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?(e[-+]?\d+)?")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def show_table(table: pd.DataFrame, name: str, *, key: str, **looks: Any) -> None:
    st.dataframe(table, hide_index=True, key=key, **looks)
    csv_button(lambda: table, name, key=key)


def csv_button(table: Callable[[], pd.DataFrame], name: str, *, key: str) -> None:
    st.download_button(
        "CSV",
        lambda: as_csv(table()),
        f"{name}.csv",
        "text/csv",
        key=f"{key}_csv",
        type="tertiary",
        icon=":material/download:",
        on_click="ignore",
    )


def as_csv(table: pd.DataFrame) -> bytes:
    """The file gets a byte order mark, without which Excel misreads a µ."""
    text = table.map(_cell).rename(columns=_cell).to_csv(index=False, quoting=1)
    return text.encode("utf-8-sig", errors="replace")


def _cell(value: Any) -> Any:
    """A number stays one, and text never becomes a formula."""
    if not isinstance(value, str):
        return value
    if _NUMBER.fullmatch(value):
        return value.replace(",", "")
    return f"'{value}" if _FORMULA.match(value) else value

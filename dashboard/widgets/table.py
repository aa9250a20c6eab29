"""A live table in which a click opens a row."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from dashboard.session import number_in_url

_ROWS_WITHOUT_SCROLLING = 10


def opening_table(
    rows: pd.DataFrame, *, parameter: str, columns: Mapping[str, Any], height: int
) -> None:
    """`rows` is indexed by id. A click puts that id in the URL's `parameter`."""
    key, shown_key = f"{parameter}_table", f"{parameter}_table_ids"

    def open_clicked() -> None:
        selection = st.session_state[key]["selection"]
        # Rows move as new ones arrive, so a position means something only in the table as shown.
        shown = st.session_state[shown_key]
        for position in [row for row, _ in selection["cells"]] or selection["rows"]:
            if position < len(shown) and shown[position] != number_in_url(parameter):
                st.query_params[parameter] = str(shown[position])
                st.rerun()

    ids = st.session_state[shown_key] = rows.index.tolist()
    opened = number_in_url(parameter)
    marked = {"rows": [ids.index(opened)] if opened in ids else [], "columns": [], "cells": []}
    if st.session_state.get(key, {}).get("selection") != marked:
        st.session_state[key] = {"selection": marked}
    st.dataframe(
        rows,
        key=key,
        on_select=open_clicked,
        selection_mode=["single-row", "single-cell"],
        column_config=dict(columns),
        column_order=list(columns),
        hide_index=True,
        height=height if len(rows) > _ROWS_WITHOUT_SCROLLING else "auto",
        placeholder="",
    )


def local_times(unix_seconds: "pd.Series[float]") -> "pd.Series[pd.Timestamp]":
    """In the visitor's time zone."""
    offset = pd.Timedelta(minutes=st.context.timezone_offset or 0)
    return pd.to_datetime(unix_seconds.astype(float), unit="s") - offset

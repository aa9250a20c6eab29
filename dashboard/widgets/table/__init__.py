"""A live table in which a click opens a row.

`st.dataframe` reports a click by the row's position, which names another row as soon as new ones
have arrived. This table reports the row's id, and holds still under a moving pointer.
"""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import pandas as pd
import streamlit as st

from dashboard.url import keep_in_url, number_in_url
from dashboard.widgets.components import component
from dashboard.widgets.tables import csv_button

Rows = Mapping[int, Mapping[str, str]]

_HTML = '<div class="frame">\n<table><thead></thead><tbody></tbody></table>\n</div>'


def opening_table(
    rows: Rows,
    *,
    parameter: str,
    numeric: Collection[str],
    all_rows: Callable[[], Rows] | None = None,
) -> None:
    """`rows` holds each id's cells, by column. A click puts the id in the URL's `parameter`.

    Where they are one page, `all_rows` gives what the CSV holds.
    """
    key = f"{parameter}_table"

    def open_clicked() -> None:
        if clicked := st.session_state[key].get("clicked"):
            keep_in_url(parameter, clicked)
            st.rerun()

    data = {
        "columns": [[name, name in numeric] for name in next(iter(rows.values()))],
        "rows": [[number, list(cells.values())] for number, cells in rows.items()],
        "opened": number_in_url(parameter),
    }
    component(Path(__file__).parent, _HTML)(key=key, data=data, on_clicked_change=open_clicked)
    whole = all_rows or (lambda: rows)
    csv_button(lambda: pd.DataFrame(list(whole().values())), f"{parameter}s", key=key)

"""The results by graph family and invariant."""

import pandas as pd
import streamlit as st

from dashboard.widgets.tables import csv_button
from dashboard.widgets.text import literal
from verification.tasks.wcc.inputs import PROBES, PURPOSES
from verification.tasks.wcc.invariants import INVARIANTS


def show_families(tallies: pd.DataFrame) -> None:
    st.subheader("By graph family and invariant", anchor=False)
    with st.container(key="families"):
        st.table(families_table(tallies), border="horizontal")
    csv_button(lambda: tallies, "families", key="families")
    st.caption(" ".join(f"**{name.capitalize()}:** {text}" for name, text in INVARIANTS.items()))


def families_table(tallies: pd.DataFrame) -> pd.DataFrame:
    """An invariant is judged only on the graphs for which labels came back."""
    rows = {}
    for tally in tallies.to_dict("records"):
        family, faults, unchecked = tally["family"], tally["faults"], tally["unchecked"]
        judged = 0 if family == PROBES else tally["graphs"] - faults - unchecked
        rows[f"**{literal(family)}** :small[{PURPOSES.get(family, '')}]"] = {
            "Graphs": f"{tally['graphs']:,}" + (f" ({unchecked} unchecked)" if unchecked else ""),
            **{name.capitalize(): _outcome(tally[name], judged) for name in INVARIANTS},
            "Faults": _outcome(faults, tally["graphs"] - unchecked, good="none"),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Family, and what it is for")


def _outcome(failed: int, of: int, good: str = "holds") -> str:
    if failed:
        return f":red[:material/cancel:&nbsp;**{failed:,}**&nbsp;fail]"
    return f":green[:material/check_circle:]&nbsp;{good}" if of else ":gray[n/a]"

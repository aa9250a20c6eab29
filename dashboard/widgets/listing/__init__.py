"""Source beside its machine code. Picking a line on either side marks its match on the other."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from dashboard.widgets.components import component
from verification.cuda.device_code.kernel import Instruction

_HTML = '<div class="panes">\n<div class="source"></div><div class="code"></div>\n</div>'
_MOST_ROWS, _LONGEST_ROW = 20_000, 200


def linked_listing(
    source: str | None, instructions: Sequence[Instruction], *, identity: str, key: str
) -> None:
    """While `identity` stays the same, so do the picked line and the scroll position."""
    shown = instructions[:_MOST_ROWS]
    wanted = {line for each in shown for line in each.lines}
    lines = list(enumerate((source or "").rstrip().split("\n"), 1)) if source else []
    if len(lines) > _MOST_ROWS:  # The PTX of a whole model: this kernel's part is enough.
        lines = lines[min(wanted, default=1) - 1 :][:_MOST_ROWS]
    data = {
        "identity": identity,
        "source": [(number, text[:_LONGEST_ROW]) for number, text in lines],
        "code": shown,
    }
    component(Path(__file__).parent, _HTML)(key=key, data=data)
    if len(instructions) > len(shown):
        st.caption(f"The first {len(shown):,} of {len(instructions):,} rows. The file has all.")

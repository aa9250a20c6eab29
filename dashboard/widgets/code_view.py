"""Shows code, its difference from its parent, and a job's log."""

import difflib
from datetime import timedelta
from pathlib import Path

import streamlit as st

from dashboard.session import open_store
from dashboard.widgets.text import local_time
from storage.records import StoredCandidate
from verification.core.candidate import clean_code

_LANGUAGES = {".json": "json", ".py": "python", ".diff": "diff"}
_CODE_HEIGHT = 360
# Highlighting and comparing grow slow past this.
_LONGEST_SHOWN = 100_000
_HEIGHT = 270


def show_code(text: str, file_name: str | None) -> None:
    """Code with no file name is shown as plain text."""
    shown = text[:_LONGEST_SHOWN]
    language = _LANGUAGES.get(Path(file_name).suffix, "cpp") if file_name else None
    st.code(
        shown,
        language,
        line_numbers=language not in (None, "diff"),
        wrap_lines=language is None,
        height=_CODE_HEIGHT if shown.count("\n") > 16 or len(shown) > 2000 else None,
    )
    if len(text) > len(shown):
        st.caption(f"The first {len(shown):,} of {len(text):,} characters.")


def show_difference(stored: StoredCandidate, parent_id: int | None) -> None:
    parent = open_store().results.candidate(parent_id) if parent_id else None
    if parent is None:
        st.caption("It has no parent.")
    elif parent.digest == stored.digest:
        st.caption(f"It is the same as its parent, candidate {parent.id}.")
    else:
        show_code(difference(parent, stored), "changes.diff")


def difference(parent: StoredCandidate, child: StoredCandidate) -> str:
    pairs = {(parent.entry, child.entry)}
    pairs |= {(name, name) for each in (parent, child) for name in each.files if name != each.entry}
    lines: list[str] = []
    for old, new in sorted(pairs):
        before, after = (
            clean_code(each.files.get(name, "")) for each, name in ((parent, old), (child, new))
        )
        titles = f"{old} (candidate {parent.id})", f"{new} (candidate {child.id})"
        if before != after and max(len(before), len(after)) > _LONGEST_SHOWN:
            lines.append(f"{titles[1]} is too large to compare with {titles[0]}")
        else:
            lines += difflib.unified_diff(
                before.splitlines(), after.splitlines(), *titles, lineterm=""
            )
    return "\n".join(lines)


def show_log(job_id: int) -> None:
    lines, epoch = open_store().journal.lines(job_id), local_time(0)
    with st.container(height=_HEIGHT, autoscroll=True, border=False, key="log"):
        log = "\n".join(
            f"{epoch + timedelta(seconds=x.created_at):%H:%M:%S}  {x.text}" for x in lines
        )
        st.code(log or "Nothing is logged yet.", language=None, wrap_lines=True)

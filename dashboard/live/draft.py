"""The candidate in the editor. It lasts as long as the visitor's session."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import streamlit as st

from dashboard.session import open_store
from verification.candidate import Candidate, clean_code, decode_text
from verification.errors import InputError
from verification.local_imports import main_file
from verification.vliw.build import opening_bracket


@dataclass(frozen=True)
class Draft:
    candidate: Candidate
    parent_id: int | None = None
    revision: int = 0
    """Goes up when the page, rather than typing, replaces the text."""
    edited: bool = False
    """Whether it holds typing that is stored nowhere."""

    @property
    def companions(self) -> dict[str, str]:
        entry = self.candidate.entry
        return {name: text for name, text in self.candidate.files.items() if name != entry}


def current(first: Candidate) -> Draft:
    draft: Draft = st.session_state.setdefault("draft", Draft(first))
    return draft


def type_into(draft: Draft, text: str) -> Draft:
    if text != draft.candidate.text:
        name = _fitting_name(draft, text)
        draft = replace(
            draft, candidate=Candidate(name, draft.companions | {name: text}), edited=True
        )
        st.session_state["draft"] = draft
    return draft


def _fitting_name(draft: Draft, text: str) -> str:
    """Pasting Python over a plan, or the reverse, changes what the file is."""
    name, code = draft.candidate.entry, clean_code(text)
    usual = {"[": "program.json", "{": "plan.json", "": "perf_takehome.py"}[opening_bracket(code)]
    fits = name.endswith(".json") == usual.endswith(".json")
    return name if fits or not code.strip() or usual in draft.companions else usual


def restore(text: str, entry: str, companions: Mapping[str, str], parent_id: int | None) -> Draft:
    """Take back what the browser kept through a reload, perhaps from another store."""
    parent = open_store().results.candidate(parent_id) if parent_id else None
    candidate = Candidate(entry, {**companions, entry: text})
    draft = st.session_state["draft"] = Draft(candidate, parent.id if parent else None, edited=True)
    return draft


def stored_as(draft: Draft, candidate_id: int) -> None:
    """The next edit descends from this candidate."""
    st.session_state["draft"] = replace(draft, parent_id=candidate_id, edited=False)


def load(candidate: Candidate, parent_id: int | None = None, *, edited: bool = False) -> None:
    old: Draft = st.session_state["draft"]
    if old.edited:
        st.session_state["replaced_draft"] = old
    st.session_state["draft"] = Draft(candidate, parent_id, old.revision + 1, edited)


def has_replaced_edits() -> bool:
    return "replaced_draft" in st.session_state


def restore_replaced_edits() -> None:
    replaced: Draft = st.session_state.pop("replaced_draft")
    load(replaced.candidate, replaced.parent_id, edited=True)


def from_uploads(uploads: Mapping[str, bytes]) -> Candidate:
    """Of several files, the main one is the one that no other imports."""
    files = {
        name: decode_text(data, name) for name, data in uploads.items() if name != "problem.py"
    }
    if not files:
        raise InputError("problem.py is supplied by KernelForge; upload the file with your builder")
    return Candidate(main_file(files), files)

"""The candidate in the editor, one for each task. It lasts as long as the visitor's session."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import streamlit as st

from backend.tasks.kit import Sources, TaskKit
from dashboard.session import open_store
from verification.core.candidate import Candidate, clean_code, decode_text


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


class Editing:
    def __init__(self, name: str, files: Sources) -> None:
        self.name, self.files = name, files
        self._key, self._replaced_key = f"draft_{name}", f"replaced_{name}"

    @property
    def current(self) -> Draft:
        if self._key not in st.session_state:
            self._set(Draft(next(iter(self.files.starters().values()))))
        draft: Draft = st.session_state[self._key]
        return draft

    @property
    def has_replaced_edits(self) -> bool:
        return self._replaced_key in st.session_state

    def type(self, text: str) -> None:
        draft = self.current
        if text != draft.candidate.text:
            name = self._fitting_name(text)
            candidate = Candidate(name, draft.companions | {name: text})
            self._set(replace(draft, candidate=candidate, edited=True))

    def restore(
        self, text: str, entry: str, companions: Mapping[str, str], parent_id: int | None
    ) -> None:
        """Take back what the browser kept through a reload, perhaps from another store."""
        parent = open_store().results.candidate(parent_id) if parent_id else None
        candidate = Candidate(entry, {**companions, entry: text})
        self._set(Draft(candidate, parent.id if parent else None, edited=True))

    def stored_as(self, candidate_id: int) -> None:
        """The next edit descends from this candidate."""
        self._set(replace(self.current, parent_id=candidate_id, edited=False))

    def load(
        self, candidate: Candidate, parent_id: int | None = None, *, edited: bool = False
    ) -> None:
        old = self.current
        if old.edited:
            st.session_state[self._replaced_key] = old
        self._set(Draft(candidate, parent_id, old.revision + 1, edited))

    def offer(self, candidate: Candidate, parent_id: int | None) -> None:
        """Like `load`; but just after a reload, what the browser has kept still wins."""
        if self._key in st.session_state:
            self.load(candidate, parent_id)
        else:
            self._set(Draft(candidate, parent_id))

    def load_uploads(self, uploads: Mapping[str, bytes]) -> None:
        self.load(self.files.assemble({name: decode_text(uploads[name], name) for name in uploads}))

    def restore_replaced_edits(self) -> None:
        replaced: Draft = st.session_state.pop(self._replaced_key)
        self.load(replaced.candidate, replaced.parent_id, edited=True)

    def _set(self, draft: Draft) -> None:
        st.session_state[self._key] = draft

    def _fitting_name(self, text: str) -> str:
        """Pasting Python over a plan or CUDA, or the reverse, changes what the file is."""
        name, usual = self.current.candidate.entry, self.files.name_for(text)
        fits = all(name.endswith(suffix) == usual.endswith(suffix) for suffix in (".json", ".py"))
        keeps = fits or not clean_code(text).strip() or usual in self.current.companions
        return name if keeps else usual


class Drafts(Editing):
    def __init__(self, kit: TaskKit) -> None:
        super().__init__(re.sub(r"\W", "_", kit.subject), kit)
        self.kit = kit

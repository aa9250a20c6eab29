"""The code in an editor. Each browser has one draft for each task, which all its pages share."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from backend.runtime.records import as_candidate
from backend.tasks.kit import Sources, TaskKit
from dashboard import browser_state
from dashboard.session import open_store
from storage.records import PERSON, Job, StoredCandidate
from verification.core.candidate import Candidate, clean_code, decode_text

_KNOWN_JOBS = 200


@dataclass(frozen=True)
class Draft:
    candidate: Candidate
    parent_id: int | None = None
    revision: str = ""
    """Changes with the text. If an editor made the change, it begins with that editor's name."""
    edited: bool = False
    """Whether it holds typing that is in no stored candidate."""

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Draft":
        return cls(**{**data, "candidate": Candidate(**data["candidate"])})


class Editing:
    def __init__(self, name: str, files: Sources) -> None:
        self.name, self.files = name, files
        self._key, self._replaced_key = f"draft_{name}", f"replaced_{name}"
        self._followed_key = f"followed_{name}"

    @property
    def current(self) -> Draft:
        if kept := browser_state.recall(self._key):
            return Draft.from_dict(kept)
        starter = next(iter(self.files.starters().values()))
        return Draft(starter, revision=starter.digest)

    @property
    def parent(self) -> StoredCandidate | None:
        """The stored candidate that it was last loaded from, or stored as."""
        return open_store().results.candidate(self.current.parent_id or 0)

    @property
    def is_untouched(self) -> bool:
        return not browser_state.recall(self._key)

    @property
    def is_saved(self) -> bool:
        return browser_state.is_saved(self._key)

    @property
    def has_replaced_edits(self) -> bool:
        return bool(browser_state.recall(self._replaced_key))

    def type(self, typed: Candidate, revision: str, base: str) -> None:
        """`base` is the last revision that this editor got from elsewhere. Raises `InputError`."""
        old = self.current
        is_own = old.revision.partition(" ")[0] == revision.partition(" ")[0]
        drops_a_file = len(typed.files) < len(old.candidate.files)
        if drops_a_file or (old.edited and old.revision != base and not is_own):
            browser_state.remember(self._replaced_key, asdict(old))
        self._set(Draft(self._fittingly_named(typed), old.parent_id, revision, edited=True))

    def stored_in(self, job: Job) -> None:
        """The next edit descends from the candidate that this job was given."""
        self._note(job)
        for stored in open_store().results.candidates_of(job.id, proposer=PERSON):
            if stored.digest == self.current.candidate.digest:
                self._set(replace(self.current, parent_id=stored.id, edited=False))

    def follow(self, job: Job) -> None:
        """A job that was started elsewhere brings its source into the editor, once."""
        if self._note(job):
            self.load_from(job)

    def load_from(self, job: Job) -> None:
        for given in open_store().results.candidates_of(job.id, proposer=PERSON):
            self.load(as_candidate(given), given.id)

    def job_of_its_code(self, kind: str) -> Job | None:
        """The job of this kind that last took the draft. With no draft, the newest."""
        jobs = open_store().jobs
        if self.is_untouched:
            return next(iter(jobs.newest(1, kind=kind)), None)
        job = jobs.get(parent.job_id) if (parent := self.parent) else None
        return job if job and job.kind == kind else None

    def load(
        self, candidate: Candidate, parent_id: int | None = None, *, edited: bool = False
    ) -> None:
        if (old := self.current).edited:
            browser_state.remember(self._replaced_key, asdict(old))
        self._set(Draft(candidate, parent_id, secrets.token_hex(8), edited))

    def load_uploads(self, uploads: Mapping[str, bytes]) -> None:
        self.load(self.files.assemble({name: decode_text(uploads[name], name) for name in uploads}))

    def restore_replaced_edits(self) -> None:
        if kept := browser_state.recall(self._replaced_key):
            browser_state.remember(self._replaced_key, None)
            replaced = Draft.from_dict(kept)
            self.load(replaced.candidate, replaced.parent_id, edited=True)

    def _note(self, job: Job) -> bool:
        """Returns whether it is new. A tab that shows a known one leaves the draft alone."""
        known = browser_state.recall(self._followed_key) or []
        if is_new := job.id not in known:
            browser_state.remember(self._followed_key, [job.id, *known[:_KNOWN_JOBS]])
        return is_new

    def _set(self, draft: Draft) -> None:
        browser_state.remember(self._key, asdict(draft))

    def _fittingly_named(self, typed: Candidate) -> Candidate:
        """Pasting Python over a plan or CUDA, or the reverse, changes what the file is."""
        name, usual = typed.entry, self.files.name_for(typed.text)
        fits = all(name.endswith(suffix) == usual.endswith(suffix) for suffix in (".json", ".py"))
        if fits or not clean_code(typed.text).strip() or usual in typed.files:
            return typed
        return Candidate(usual, {usual if x == name else x: typed.files[x] for x in typed.files})


class Drafts(Editing):
    def __init__(self, kit: TaskKit) -> None:
        super().__init__(re.sub(r"\W", "_", kit.subject), kit)
        self.kit = kit

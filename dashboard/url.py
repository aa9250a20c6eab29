"""The selections in a page's address. What a page shows is named there, and so it stays."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import streamlit as st

from dashboard.session import open_store
from storage.records import Job, Sample, StoredCandidate

T = TypeVar("T")

_PAGE, _HAS_JUST_ARRIVED = "page", "has_just_arrived"


class NotFoundError(Exception):
    """The page gives way to this message, as anything else in its place would mislead."""

    def __init__(self, what: str, name: str) -> None:
        super().__init__(f"There is no {what} {name[:80]}.")


def note_visit(page: str) -> None:
    st.session_state[_HAS_JUST_ARRIVED] = st.session_state.get(_PAGE) != page
    st.session_state[_PAGE] = page


def has_just_arrived() -> bool:
    return bool(st.session_state.get(_HAS_JUST_ARRIVED))


def keep_in_url(name: str, value: object) -> None:
    if st.query_params.get(name) != str(value):
        st.query_params[name] = str(value)


def number_in_url(name: str) -> int | None:
    text = st.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 19 else None


def job_in_url(name: str = "job", *, kind: str | Sequence[str] = ()) -> Job | None:
    kinds = [kind] if isinstance(kind, str) else kind

    def find(number: int) -> Job | None:
        job = open_store().jobs.find(number)
        return job if job and (job.kind in kinds or not kinds) else None

    return _named(name, f"{kinds[0]} job" if kinds else "job", find)


def candidate_in_url(name: str = "candidate") -> StoredCandidate | None:
    return _named(name, "candidate", open_store().results.candidate)


def sample_in_url() -> Sample | None:
    return _named("sample", "sample", open_store().samples.get)


def _named(name: str, what: str, find: Callable[[int], T | None]) -> T | None:
    """A 0 stands for none."""
    if (text := st.query_params.get(name, "")) in ("", "0"):
        return None
    number = number_in_url(name)
    if not (found := find(number) if number else None):
        raise NotFoundError(what, text)
    return found

"""The selections in a page's address. What a page shows is named there, and so it stays."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from dashboard.session import open_store
from storage.records import Job, Sample, StoredCandidate

T = TypeVar("T")

Query = dict[str, list[str]]

_PAGE, _HAS_JUST_ARRIVED, _CHANGE = "page", "has_just_arrived", "url_change"
_SETTLE_SECONDS = 1


class _Change(NamedTuple):
    """One that the browser may not have seen yet."""

    replaced: list[Query]
    query: Query
    sent_at: float


class NotFoundError(Exception):
    """The page gives way to this message, as anything else in its place would mislead."""

    def __init__(self, what: str, name: str) -> None:
        super().__init__(f"There is no {what} {name[:80]}.")


def note_visit(page: str) -> None:
    st.session_state[_HAS_JUST_ARRIVED] = st.session_state.get(_PAGE) != page
    st.session_state[_PAGE] = page
    if has_just_arrived():
        st.session_state.pop(_CHANGE, None)
    restore_url()


def has_just_arrived() -> bool:
    return bool(st.session_state.get(_HAS_JUST_ARRIVED))


def keep_in_url(name: str, value: object) -> None:
    """None removes it, and a list repeats it."""
    restore_url()
    replace_url(_query() | {name: value})


def replace_url(selections: Mapping[str, object]) -> None:
    """Every change of the address comes through here, so that `restore_url` knows of it."""
    restore_url()
    lists = {name: x if isinstance(x, list) else [x] for name, x in selections.items()}
    query = {name: [*map(str, x)] for name, x in lists.items() if x not in ([], [None])}
    if query != (old := _query()):
        earlier = change.replaced if (change := st.session_state.get(_CHANGE)) else []
        _send(query, [*earlier, old])


def restore_url() -> None:
    """Each request brings the browser's address, so one that crossed a change would undo it."""
    change, run = st.session_state.get(_CHANGE), get_script_run_ctx()
    if not (change and run):
        return
    if (query := _query()) == change.query:
        # Requests keep their order, so after a refresh with the new address no old one can come.
        if run.fragment_ids_this_run and time.monotonic() > change.sent_at + _SETTLE_SECONDS:
            del st.session_state[_CHANGE]
    elif query in change.replaced and not run.is_history_navigation:
        _send(change.query, change.replaced)
    else:
        del st.session_state[_CHANGE]


def _query() -> Query:
    return {name: st.query_params.get_all(name) for name in st.query_params}


def _send(query: Query, replaced: list[Query]) -> None:
    st.session_state[_CHANGE] = _Change(replaced, query, time.monotonic())
    if (old := _query()).keys() - query.keys():
        st.query_params.from_dict(query)
    else:  # What is bound to a widget may not be set, even to what it is.
        st.query_params.update({name: x for name, x in query.items() if x != old.get(name)})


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

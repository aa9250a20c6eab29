"""The store that pages read, and the selections that live in the URL."""

from pathlib import Path

import streamlit as st

from storage import location
from storage.errors import StoreError
from storage.records import Job
from storage.store import Store


def open_store() -> Store:
    return _store_at(location.home(), location.database_url(), location.artifacts_url())


@st.cache_resource(show_spinner=False)
def _store_at(home: Path, url: str | None, artifacts_url: str | None) -> Store:
    return Store(home, url, artifacts_url)


def number_in_url(name: str) -> int | None:
    text = st.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 19 else None


def job_in_url(name: str = "job") -> Job | None:
    job_id = number_in_url(name)
    try:
        return open_store().jobs.get(job_id) if job_id else None
    except StoreError:
        return None

"""The store that pages read, and the selections that live in the URL."""

import functools
import os

import streamlit as st

from storage import location
from storage.errors import StoreError
from storage.records import Job
from storage.store import Store

_PLACES = ("KERNELFORGE_HOME", "KERNELFORGE_DB", "KERNELFORGE_ARTIFACTS")


def open_store() -> Store:
    return _store_at(*map(os.environ.get, _PLACES))


@functools.lru_cache(maxsize=1)
def _store_at(*places: str | None) -> Store:
    """They are only the cache's key. Streamlit's caches take longer to ask than a query does."""
    return Store(location.home(), location.database_url(), location.artifacts_url())


def number_in_url(name: str) -> int | None:
    text = st.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 19 else None


def job_in_url(name: str = "job", *, kind: str | None = None) -> Job | None:
    """The job that the URL names, unless it is not of this `kind`."""
    job_id = number_in_url(name)
    try:
        job = open_store().jobs.get(job_id) if job_id else None
    except StoreError:
        return None
    return job if job and kind in (None, job.kind) else None

"""A link to one of the store's files. `dashboard/files.py` has the addresses."""

from html import escape
from urllib.parse import quote

import streamlit as st


def download_link(label: str, address: str, *, disabled: bool = False) -> None:
    """Streamlit's own button holds the file in memory, and any visitor's refresh may drop it."""
    target = 'aria-disabled="true"' if disabled else f'href="files/{quote(address)}" download'
    st.html(f'<a class="download" role="button" {target}>{escape(label)}</a>', width="content")

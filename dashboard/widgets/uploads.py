"""A file uploader that hands its files over once, and is then empty again."""

from collections.abc import Callable, Mapping

import streamlit as st

from dashboard import access, refresh

Uploads = Mapping[str, bytes]


def upload_button(
    title: str,
    label: str,
    key: str,
    take: Callable[[Uploads], bool],
    *,
    several: bool = False,
    megabytes: int | None = None,
) -> None:
    """`take` says whether it took them. It is no callback, which a rerun could cut short."""
    taken, refused = st.session_state.get(f"{key}_uploads", 0), f"{key}_refused"
    with st.popover(title, disabled=not access.may_act()):
        chosen = st.file_uploader(
            label,
            accept_multiple_files=several,
            max_upload_size=megabytes,
            key=f"{key}_uploader_{taken}",
        )
    files = chosen if isinstance(chosen, list) else [chosen] if chosen else []
    if not files or (ids := [each.file_id for each in files]) == st.session_state.get(refused):
        return
    if take({each.name: each.getvalue() for each in files}) or not several:
        st.session_state[f"{key}_uploads"] = taken + 1  # A new key empties the uploader.
    else:
        st.session_state[refused] = ids  # They stay, as one more file may be all that is missing.
    refresh.rerun_after_the_page()

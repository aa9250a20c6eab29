"""Who may start and stop work. Running a kernel is running code, so: only this machine's user."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

import streamlit as st

READ_ONLY = "Read-only: only a browser on the dashboard's own machine, at 127.0.0.1, can run jobs."

_PROXY_HEADERS = {"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"}


def may_act() -> bool:
    return is_direct_loopback(st.context.ip_address, st.context.headers.to_dict())


def is_direct_loopback(peer: str | None, headers: Mapping[str, str]) -> bool:
    """`peer` is None for 127.0.0.1 and ::1, which is how Streamlit reports them."""
    sent = {name.lower(): value for name, value in headers.items()}
    # A tunnel or proxy connects from loopback too, but gives itself away in the headers.
    if _PROXY_HEADERS & sent.keys() or not (peer is None or _is_loopback(peer)):
        return False
    try:
        names = [
            urlsplit(sent[key] if "//" in sent[key] else f"//{sent[key]}").hostname
            for key in ("host", "origin")
            if key in sent
        ]
    except ValueError:
        return False
    return all(_is_loopback(name or "") for name in names)


def _is_loopback(name: str) -> bool:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback

"""Who may start and stop work. Running a kernel is running code."""

import streamlit as st

from backend.service.access import PASSWORD, Gate, has_password, is_direct_loopback, is_read_only
from verification.core.errors import InputError
from verification.sandbox import confinement

_UNLOCKED = "knows_the_password"

_gate = Gate()


def may_act() -> bool:
    return refusal() is None


def refusal() -> str | None:
    """Why this visitor can only look."""
    if is_read_only():
        return "Read-only: this dashboard starts and stops nothing."
    if is_remote() and not confinement().active:
        return "Read-only: this machine has no sandbox, so only its own browser can run jobs."
    if has_password():
        is_known = st.session_state.get(_UNLOCKED)
        return None if is_known else "Read-only until you give the operator's password."
    if is_remote():
        return f"Read-only: only a browser at 127.0.0.1 can run jobs, unless {PASSWORD} is set."
    return None


def is_remote() -> bool:
    return not is_direct_loopback(st.context.ip_address, st.context.headers.to_dict())


def password_would_help() -> bool:
    return has_password() and not is_read_only() and (confinement().active or not is_remote())


def unlock(guess: str) -> None:
    """For this browser tab, until it is reloaded. Raises `InputError`."""
    if not _gate.admits(guess):
        raise InputError("that is not the password")
    st.session_state[_UNLOCKED] = True

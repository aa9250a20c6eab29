"""Who the visitor of this browser tab is."""

from dataclasses import replace

import streamlit as st

from backend.service.access import PasswordCheck, is_direct_loopback
from backend.service.permissions import Visitor
from dashboard.session import open_store
from verification.core.errors import InputError

_UNLOCKED = "knows_the_password"
_password = PasswordCheck()


def visitor() -> Visitor:
    is_own = is_direct_loopback(st.context.ip_address, st.context.headers.to_dict())
    can_write = not open_store().database.read_only_file
    return Visitor(not is_own, bool(st.session_state.get(_UNLOCKED)), can_write)


def may_act() -> bool:
    return visitor().refusal is None


def password_would_help() -> bool:
    return replace(visitor(), knows_password=True).refusal is None


def unlock(guess: str) -> None:
    """For this browser tab, until it is reloaded. Raises `InputError`."""
    if not _password.admits(guess):
        raise InputError("that is not the password")
    st.session_state[_UNLOCKED] = True

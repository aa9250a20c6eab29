"""What is kept for one browser, through reloads and for all its tabs: drafts, and the last task."""

import functools
import hashlib
import json
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dashboard import access
from dashboard.session import open_store
from storage.errors import StoreError
from storage.files.blob_store import write_whole

_COOKIE, _UNSAVED = "kernelforge_browser", "unsaved_browser_state"
_COOKIE_SECONDS = 400 * 86_400  # The longest that browsers allow.


class BrowserCookie:
    """Gives each browser a name with its first page, so that its first session has it too."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                name = HTTPConnection(scope).cookies.get(_COOKIE, "")
                name = name if name.isalnum() and name.isascii() else secrets.token_hex()
                cookie = f"{_COOKIE}={name}; Max-Age={_COOKIE_SECONDS}; Path=/; HttpOnly"
                MutableHeaders(scope=message).append("set-cookie", f"{cookie}; SameSite=Lax")
            await send(message)

        is_page = b"text/html" in dict(scope.get("headers", ())).get(b"accept", b"")
        await self._app(scope, receive, send_with_cookie if is_page else send)


def recall(name: str) -> Any:
    """None if nothing is kept. Nobody may change what it returns."""
    if name not in (unsaved := _unsaved()) and (file := _file(name)):
        with suppress(OSError, ValueError):
            return _read(file, (status := file.stat()).st_ino, status.st_mtime_ns)
    return unsaved.get(name)


def remember(name: str, value: object) -> None:
    """For a visitor who may only look, nothing is written, and it lasts as long as the session."""
    if value == recall(name):
        return
    _unsaved()[name] = value
    if access.may_act() and (file := _file(name)):
        with suppress(StoreError):
            write_whole(file, json.dumps(value).encode(), file.parent)
            del _unsaved()[name]


def is_saved(name: str) -> bool:
    return name not in _unsaved()


def _unsaved() -> dict[str, Any]:
    unsaved: dict[str, Any] = st.session_state.setdefault(_UNSAVED, {})
    return unsaved


def _file(name: str) -> Path | None:
    if not (browser := st.context.cookies.get(_COOKIE)):
        return None
    digest = hashlib.sha256(f"{browser} {name}".encode()).hexdigest()
    return open_store().home / "browsers" / f"{digest}.json"


@functools.lru_cache(maxsize=64)
def _read(file: Path, *version: int) -> Any:
    return json.loads(file.read_bytes())

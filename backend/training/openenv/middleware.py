"""Turns away whoever may not run code, before OpenEnv sees the request."""

import asyncio
import base64
from contextlib import suppress

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from backend.service.access import PASSWORD, PasswordCheck, has_password, is_direct_loopback
from verification.core.errors import InputError
from verification.sandbox import confinement


class AccessMiddleware:
    def __init__(self, app: ASGIApp, largest_request: int) -> None:
        self._app, self._password, self._largest = app, PasswordCheck(), largest_request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = (
            None if scope["type"] == "lifespan" else await self._refusal(HTTPConnection(scope))
        )
        if refusal and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await (refusal or self._app)(scope, receive, send)

    async def _refusal(self, request: HTTPConnection) -> PlainTextResponse | None:
        headers = request.headers
        is_own = is_direct_loopback(request.client and request.client.host, headers)
        if not is_own and not (has_password() and confinement().active):
            return PlainTextResponse(f"Others need {PASSWORD} to be set, and the sandbox.", 403)
        if has_password() and not await self._knows_password(headers.get("authorization", "")):
            return PlainTextResponse("It needs the operator's password.", 401)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > self._largest:
            return PlainTextResponse(f"A request states a length up to {self._largest:,}.", 413)
        return None

    async def _knows_password(self, authorization: str) -> bool:
        scheme, _, guess = authorization.partition(" ")
        with suppress(ValueError, InputError):
            if scheme.lower() == "basic":  # What a client makes of http://any:PASSWORD@host
                guess = base64.b64decode(guess).decode().partition(":")[2]
            return bool(guess) and await asyncio.to_thread(self._password.admits, guess)
        return False

"""What OpenEnv serves: episodes in its own types, behind a check of who may run code."""

import asyncio
import base64
import uuid
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import FastAPI
from openenv.core.env_server.http_server import create_fastapi_app
from openenv.core.env_server.interfaces import Environment
from openenv.core.env_server.types import Action, EnvironmentMetadata, Observation, State
from pydantic import AliasChoices, Field
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from backend.service.access import PASSWORD, PasswordCheck, has_password, is_direct_loopback
from backend.training.openenv.episodes import Episode, EpisodeJudge
from verification.core.errors import InputError
from verification.sandbox import confinement

LONGEST_CODE = 2_000_000


class KernelAction(Action):
    code: str = Field(
        description="The candidate's whole file, bare or in a fenced block",
        validation_alias=AliasChoices("code", "cuda_code"),
        max_length=LONGEST_CODE,
    )


class KernelObservation(Observation):
    text: str = Field(description="The prompt after a reset, and the feedback after a step")
    baselines: list[dict[str, Any]] = Field(description="What candidates are up against")
    hardware: dict[str, Any] = Field(description="The device that judges, and its architecture")
    turn: int = Field(description="The steps that this episode has had")
    max_turns: int
    best_reward: float | None = Field(description="Of this episode")
    verdict: dict[str, Any] | None = Field(None, description="As `kernelforge eval` prints it")


class KernelEnvironment(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, judge: EpisodeJudge) -> None:
        super().__init__()
        self._judge = judge
        self._episode, self._id = Episode(judge), uuid.uuid4().hex

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, **_: Any
    ) -> KernelObservation:
        """`seed` is not used: a policy that chose its inputs could learn their answers."""
        self._episode.end()
        self._episode, self._id = Episode(self._judge), episode_id or uuid.uuid4().hex
        return KernelObservation(**self._episode.opening())

    def step(
        self, action: KernelAction, timeout_s: float | None = None, **_: Any
    ) -> KernelObservation:
        return KernelObservation(**self._episode.step(action.code))

    @property
    def state(self) -> State:
        return State(episode_id=self._id, step_count=self._episode.turn)

    def get_metadata(self) -> EnvironmentMetadata:
        return EnvironmentMetadata(name="KernelForge", description=self._judge.prompter.statement)

    def close(self) -> None:
        self._episode.end()


def app_for(judge: EpisodeJudge, sessions: int) -> FastAPI:
    app: FastAPI = create_fastapi_app(
        partial(KernelEnvironment, judge),
        KernelAction,
        KernelObservation,
        max_concurrent_envs=sessions,
        env_name="kernelforge",
        mode="simulation",
    )
    # These two pages load their scripts from another host.
    app.router.routes = [x for x in app.routes if getattr(x, "path", "") not in ("/docs", "/redoc")]
    return app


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

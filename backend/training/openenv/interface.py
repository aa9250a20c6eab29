"""Episodes, as OpenEnv wants to see them."""

import uuid
from functools import partial
from typing import Any

from fastapi import FastAPI
from openenv.core.env_server.http_server import create_fastapi_app
from openenv.core.env_server.interfaces import Environment
from openenv.core.env_server.types import Action, EnvironmentMetadata, Observation, State
from pydantic import AliasChoices, Field

from backend.training.openenv.episodes import Episode, EpisodeJudge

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

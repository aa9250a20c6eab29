"""What a training job and its trainer's process tell each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from backend.training.chat_data import Chat
from backend.training.checkpoints import Manifest, RunFolder
from backend.training.recipe import Recipe
from storage.records import Stage


@dataclass(frozen=True)
class TrainerConfig:
    recipe: Recipe
    folder: RunFolder
    manifest: Manifest
    """It describes the checkpoint to go on from, or the first to write."""
    prompts: Sequence[str]
    warm_start: Sequence[Chat]
    chunk_steps: int
    last_step: int
    assesses_first: bool


class Supervisor(Protocol):
    """The job, as its trainer sees it."""

    def begin(self, stage: Stage) -> None: ...

    def describe(self, card: Mapping[str, Any]) -> None: ...

    def judge(self, completions: Sequence[str]) -> list[float | None]: ...

    def record(self, stage: Stage, number: int, metrics: Mapping[str, float]) -> None:
        """Store a step, with the completions that were judged since the last one."""

    def saved(self) -> None: ...

    def should_end(self) -> bool: ...

    def is_stopped(self) -> bool: ...

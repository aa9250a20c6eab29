"""What the loop expects of a language model."""

from dataclasses import dataclass
from typing import Protocol

from backend.runtime.errors import JobFailedError


@dataclass(frozen=True)
class Request:
    prompt: str
    temperature: float | None
    max_tokens: int


@dataclass(frozen=True)
class Reply:
    model: str
    text: str
    thinking: str = ""
    is_cut_off: bool = False
    temperature: float | None = None
    """None if the model takes none."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    room: int | None = None
    """The tokens that the prompt left for it, if those were fewer than asked for."""


class ModelError(JobFailedError):
    """Asking again would not help. This is never a candidate's fault."""


class SampleError(ModelError):
    """This sample will not come, but another may."""


class RetryableError(SampleError):
    """Asking again may help."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Model(Protocol):
    async def complete(self, request: Request) -> Reply:
        """One sample a request: each has its own temperature, and many servers refuse `n`."""

    async def close(self) -> None: ...

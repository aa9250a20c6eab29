"""Asks a model. Requests run side by side, are retried, and can be cancelled at any moment."""

import asyncio
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import TypeVar, cast

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from backend.optimize.llm.endpoint import Endpoint, find_endpoint
from backend.optimize.llm.model import Model, ModelError, Reply, Request, RetryableError
from backend.optimize.llm.options import ModelOptions

R = TypeVar("R")

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 30


class ModelClient:
    """No secret is in any reply, error or log line that leaves it."""

    def __init__(self, options: ModelOptions, log: Callable[[str], None]) -> None:
        self.endpoint = find_endpoint(options)
        self._model = _connect(self.endpoint, options)
        self._retries, self._log = options.retries, log
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def ask(self, request: Request, take: Callable[[Reply, float], R]) -> Future[R]:
        """`take` gets the reply and its seconds as soon as it is in, on the client's own thread."""

        async def ask_and_take() -> R:
            started = time.monotonic()
            reply = await self._with_retries(request)
            return take(reply, time.monotonic() - started)

        return asyncio.run_coroutine_threadsafe(ask_and_take(), self._loop)

    def close(self) -> None:
        """When it returns, every future is done and no `take` will be called."""
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._cancel_all(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _cancel_all(self) -> None:
        requests = asyncio.all_tasks() - {asyncio.current_task()}
        for task in requests:
            task.cancel()
        await asyncio.gather(*requests, return_exceptions=True)
        await self._model.close()
        await self._loop.shutdown_asyncgens()

    async def _with_retries(self, request: Request) -> Reply:
        redact = self.endpoint.redact

        def log(state: RetryCallState) -> None:
            self._log(redact(f"{_error_of(state)}. Asking again in {state.upcoming_sleep:.1f} s."))

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(RetryableError),
            stop=stop_after_attempt(self._retries + 1),
            wait=_pause,
            before_sleep=log,
            reraise=True,
        )
        try:
            reply: Reply = await retrying(self._model.complete, request)
        except ModelError as error:
            raise type(error)(redact(str(error))) from None
        except Exception as error:
            raise ModelError(redact(repr(error))) from None
        return replace(reply, text=redact(reply.text), thinking=redact(reply.thinking))


def _error_of(state: RetryCallState) -> RetryableError:
    return cast(RetryableError, state.outcome and state.outcome.exception())


def _pause(state: RetryCallState) -> float:
    """The server's, or ours with jitter, so that an attempt's samples do not return at once."""
    ours = wait_exponential(_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)(state)
    asked = _error_of(state).retry_after
    return ours * random.uniform(1, 1.25) if asked is None else asked


def _connect(endpoint: Endpoint, options: ModelOptions) -> Model:
    if endpoint.provider == "local":
        from backend.optimize.llm.local import LocalModel

        return LocalModel(endpoint.model, options.adapter)
    if endpoint.provider == "anthropic":
        from backend.optimize.llm.anthropic_api import AnthropicModel

        return AnthropicModel(endpoint, options.request_seconds)
    from backend.optimize.llm.openai_api import OpenAiModel

    return OpenAiModel(endpoint, options.request_seconds)

"""What is the same for every model behind HTTP: the client, and what its errors mean."""

import asyncio
import ipaddress
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from backend.optimize.llm import token_limits
from backend.optimize.llm.endpoint import GATEWAY_KEY, Endpoint
from backend.optimize.llm.model import ModelError, Reply, Request, RetryableError, SampleError

NO_KEY = "none"
"""The SDKs insist on one, and would otherwise look for one themselves."""

_HARMLESS_HEADERS = ("host", "accept", "content-", "user-agent", "anthropic-version")
_PASSING_STATUSES = (408, 409, 425, 429)
_OUT_OF_CREDIT = ("insufficient_quota", "spend limit")
_TOO_LONG = ("max_tokens", "max_completion_tokens")
_LONGEST_EXPLANATION = 300


class RemoteModel(ABC):
    """It learns from a refusal which parameters the endpoint does not take."""

    def __init__(self, sdk: ModuleType, endpoint: Endpoint, seconds: float) -> None:
        self._sdk, self._endpoint, self._seconds = sdk, endpoint, seconds
        self._takes_temperature = True
        self._most_tokens = math.inf
        self._limit_name = "max_tokens"

    @abstractmethod
    async def _send(self, request: Request) -> Reply: ...

    def _client_settings(self) -> dict[str, Any]:
        endpoint = self._endpoint
        http = self._sdk.DefaultAsyncHttpxClient(
            follow_redirects=False,  # A redirect would carry the key to another host.
            trust_env=not _is_loopback(endpoint.url),
            event_hooks={"request": [] if endpoint.is_admins else [_strip_credentials]},
        )
        return {
            "base_url": endpoint.url,
            "default_headers": dict(endpoint.headers),
            "http_client": http,
            "timeout": self._seconds,
            "max_retries": 0,  # Ours can be watched, and wait as long as they are told to.
        }

    async def complete(self, request: Request) -> Reply:
        url, room = self._endpoint.url, request.max_tokens
        while True:
            temperature = request.temperature if self._takes_temperature else None
            sent = Request(request.prompt, temperature, int(min(room, self._most_tokens)))
            limit_name = self._limit_name
            try:
                async with asyncio.timeout(self._seconds):
                    reply = await self._send(sent)
                return replace(reply, room=room) if room < request.max_tokens else reply
            except self._sdk.APIStatusError as error:
                status, said = error.status_code, self._endpoint.redact(error.response.text)
                is_refusal = status in (400, 422)
                if is_refusal and token_limits.is_about_context(said.lower()):
                    room = token_limits.room_after(
                        said.lower(), sent.max_tokens
                    )  # For this prompt.
                    if room < token_limits.SHORTEST_REPLY:
                        cause = self._meaning_of(status, said, {})
                        raise SampleError(
                            f"the prompt leaves no room for a reply: {cause}"
                        ) from None
                elif not (is_refusal and self._adapt(said.lower(), sent, limit_name)):
                    raise self._meaning_of(status, said, error.response.headers) from None
            except (TimeoutError, self._sdk.APITimeoutError):
                raise RetryableError(f"{url} gave no reply within {self._seconds:g} s") from None
            except self._sdk.APIConnectionError as error:
                raise RetryableError(f"cannot reach {url}: {error.__cause__ or error}") from None
            except (ValueError, TypeError, AttributeError, LookupError):
                raise RetryableError(
                    f"{url} answered with something that is no completion"
                ) from None

    def _adapt(self, refusal: str, sent: Request, limit_name: str) -> bool:
        """Returns whether the request is worth making again."""
        if "temperature" in refusal and sent.temperature is not None:
            self._takes_temperature = False
        elif limit_name == "max_tokens" and all(
            w in refusal for w in ("max_completion_tokens", "support")
        ):
            self._limit_name = "max_completion_tokens"
        elif (
            any(words in refusal for words in _TOO_LONG)
            and sent.max_tokens > token_limits.SHORTEST_REPLY
        ):
            limit = token_limits.output_limit_in(refusal, sent.max_tokens)
            self._most_tokens = min(self._most_tokens, limit)
        else:
            return False
        return True

    def _meaning_of(self, status: int, said: str, headers: Mapping[str, str]) -> ModelError:
        endpoint = self._endpoint
        if status in (401, 403):  # What it said is left out, as that often quotes part of the key.
            return ModelError(f"{endpoint.url} answered HTTP {status}: {_about_the_key(endpoint)}")
        explanation = " ".join(said.split())[:_LONGEST_EXPLANATION]
        message = f"{endpoint.url} answered HTTP {status}: {explanation}"
        is_passing = status >= 500 or status in _PASSING_STATUSES
        if is_passing and not any(words in said for words in _OUT_OF_CREDIT):
            return RetryableError(message, _retry_after(headers))
        hint = " (check the base URL and the model's name)" if status == 404 or status < 400 else ""
        return SampleError(message) if status in (400, 422) else ModelError(message + hint)


def count(value: object) -> int | None:
    """A number of tokens, as an endpoint reports it."""
    return value if isinstance(value, int) and 0 <= value < 2**31 else None


def _about_the_key(endpoint: Endpoint) -> str:
    if endpoint.key_variable:
        return f"it refuses the key in {endpoint.key_variable}"
    if not endpoint.is_admins:
        return "it wants a key, and none is sent to a URL typed on a page; set KERNELFORGE_LLM_URL"
    return f"it wants a key; set {endpoint.provider.upper()}_API_KEY or {GATEWAY_KEY}"


async def _strip_credentials(request: Any) -> None:
    """The SDKs add headers from variables of their own."""
    for name in list(request.headers):
        if not name.lower().startswith(_HARMLESS_HEADERS):
            del request.headers[name]


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Given in seconds, or as a date."""
    text = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(text)) if math.isfinite(float(text)) else None
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    return None


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"

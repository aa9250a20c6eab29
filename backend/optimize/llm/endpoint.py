"""Works out which model a job means, and which secrets may be sent to it.

Secrets come only from the environment. They go to the endpoint that the environment or a command
line names, and never to one that was typed on a page.
"""

import importlib.util
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

from backend.optimize.llm.options import PROVIDERS, ModelOptions, plain_url
from backend.service.request import Request
from storage.store import Store
from verification.core.errors import InputError
from verification.core.options import read_options

HOW_TO_CONNECT = (
    "no language model is configured: give --base-url (llama.cpp, vLLM, Ollama), set "
    "OPENAI_API_KEY or ANTHROPIC_API_KEY and give --model, or use --provider local --model NAME"
)
GATEWAY_KEY = "LLM_GATEWAY_KEY"

_HEADERS = "KERNELFORGE_LLM_HEADERS"
_HOSTED = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_KEYS = {"openai": ("OPENAI_API_KEY",), "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")}
_SHORTEST_SECRET = 8
_CREDENTIAL = re.compile("auth|cookie|key|pass|secret|token", re.IGNORECASE)


@dataclass(frozen=True)
class Endpoint:
    provider: str
    url: str
    model: str | None
    is_admins: bool = True
    key_variable: str | None = None
    key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return f"{self.model or 'the model'} {f'at {self.url}' if self.url else 'on this machine'}"

    def redact(self, text: str) -> str:
        """Endpoints do repeat what they were sent."""
        keys = map(_variable, (GATEWAY_KEY, *_KEYS["openai"], *_KEYS["anthropic"]))
        values = (
            word
            for name, value in self.headers.items()
            for word in value.split()
            if _CREDENTIAL.search(name) or (word == value and len(word) >= 2 * _SHORTEST_SECRET)
        )
        for secret in sorted(filter(None, {*keys, *values}), key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:  # "EMPTY" or "ollama" is none, and may be code.
                text = text.replace(secret, "[secret]")
        return text


def find_endpoint(options: ModelOptions) -> Endpoint:
    """Raises `InputError` with what to set."""
    model = options.model or _variable("KERNELFORGE_LLM_MODEL")
    provider = _provider(options, model)
    if provider == "local":
        return _local(options, model)
    if options.adapter:
        raise InputError("an adapter needs a local model: use --provider local")
    configured = _variable("KERNELFORGE_LLM_URL") or _variable(f"{provider.upper()}_BASE_URL")
    own = _api_root(provider, plain_url(configured or _HOSTED[provider]))
    url = _api_root(provider, options.base_url) if options.base_url else own
    is_hosted = url == _HOSTED[provider]
    if is_hosted and not model:
        raise InputError(f"name the model to use at {url}: --model or KERNELFORGE_LLM_MODEL")
    if url != own and options.base_url != options.operators_url:
        return Endpoint(provider, url, model, is_admins=False)
    variables = _KEYS[provider] if is_hosted else (GATEWAY_KEY, *_KEYS[provider])
    variable = next(filter(_variable, variables), None)
    key, headers = variable and _variable(variable), {} if is_hosted else _extra_headers()
    if not all(text.isascii() and text.isprintable() for text in (key or "", *headers.values())):
        raise InputError(
            f"{variable or 'the key'} or {_HEADERS} holds a character that is not ASCII"
        )
    return Endpoint(provider, url, model, True, variable, key, headers)


def _provider(options: ModelOptions, model: str | None) -> str:
    named = options.provider
    if named == "auto":
        named = (_variable("KERNELFORGE_LLM_PROVIDER") or named).lower()
        if named not in PROVIDERS:
            raise InputError(f"KERNELFORGE_LLM_PROVIDER must be one of {', '.join(PROVIDERS)}")
    if named != "auto" and not (named == "local" != options.provider and options.base_url):
        return named
    if url := options.base_url or _variable("KERNELFORGE_LLM_URL"):
        return "anthropic" if "anthropic" in url.lower() else "openai"
    if options.adapter or (model and os.path.isdir(model)):  # noqa: PTH112 (never raises)
        return "local"
    order = ("anthropic", "openai") if "claude" in (model or "") else ("openai", "anthropic")
    for provider in order:
        if any(map(_variable, (*_KEYS[provider], f"{provider.upper()}_BASE_URL"))):
            return provider
    raise InputError(HOW_TO_CONNECT)


def _local(options: ModelOptions, model: str | None) -> Endpoint:
    if not all(map(importlib.util.find_spec, ("torch", "transformers", "peft"))):
        raise InputError(
            'a local model needs more packages. In the checkout: pip install ".[train]"'
        )
    if options.adapter and not Path(options.adapter, "adapter_config.json").is_file():
        raise InputError(f"{options.adapter} is no adapter: it has no adapter_config.json")
    if not (model or options.adapter):
        raise InputError("name the local model, or its folder: --model")
    return Endpoint("local", "", model)


def _api_root(provider: str, url: str) -> str:
    """People paste the server's address, or a whole route. Each SDK wants something between."""
    if provider == "anthropic":
        return url.removesuffix("/messages").removesuffix("/v1")
    return url.removesuffix("/chat/completions") if urlsplit(url).path else f"{url}/v1"


def _extra_headers() -> dict[str, str]:
    """A JSON object, or `Name: value` lines. `$NAME` in a value is that variable."""
    text = _variable(_HEADERS) or ""
    try:
        lines = (line.split(":", 1) for line in text.splitlines() if line.strip())
        pairs = json.loads(text).items() if text.startswith("{") else lines
        return {
            name.strip(): Template(str(value)).safe_substitute(os.environ).strip()
            for name, value in pairs
        }
    except ValueError:
        raise InputError(f"{_HEADERS} must be a JSON object, or lines of `Name: value`") from None


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def check(store: Store, request: Request) -> None:
    find_endpoint(read_options(ModelOptions, request.settings))

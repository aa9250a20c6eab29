"""Both official SDKs, against an endpoint that does what real ones do."""

import socket
import time
from contextlib import closing
from email.utils import formatdate

import pytest

from backend.optimize.llm import client as line_module
from backend.optimize.llm.client import ModelClient
from backend.optimize.llm.endpoint import find_endpoint
from backend.optimize.llm.model import ModelError, Request, RetryableError
from backend.optimize.llm.options import ModelOptions
from backend.optimize.llm.token_limits import seems_cut
from tests.helpers import eventually
from tests.scripted_endpoint import HANG, Raw, Says, ScriptedEndpoint
from verification.core.errors import InputError
from verification.core.options import read_options

KEY = "sk-test-0123456789"
both = pytest.mark.parametrize("provider", ["openai", "anthropic"])


class Caller:
    def __init__(self, endpoint):
        self.endpoint, self.log, self.lines = endpoint, [], []

    def start(self, *script, **settings):
        self.endpoint.script = script[0] if callable(script[0]) else list(script)
        url = settings.pop("url", self.endpoint.url)
        usual = {"base_url": url, "operators_url": url, "model": "m"}
        self.lines.append(ModelClient(ModelOptions(**usual | settings), self.log.append))
        return self.lines[-1].ask(Request("Hi", 0.1, 1000), lambda reply, _: reply)

    def ask(self, *script, **settings):
        return self.start(*script, **settings).result(120)


@pytest.fixture
def caller(endpoint, monkeypatch):
    monkeypatch.setattr(line_module, "_FIRST_PAUSE_SECONDS", 0.001)
    yield (opened := Caller(endpoint))
    for line in opened.lines:
        line.close()


def refusal(message):
    return Raw(400, {"error": {"type": "invalid_request_error", "message": message}})


@both
def test_a_reply_comes_with_its_tokens_and_thinking_and_needs_no_key(caller, endpoint, provider):
    reply = caller.ask(Says("Hello", cut_off=True, thinking="Hm"), provider=provider)
    assert (reply.text, reply.thinking, reply.is_cut_off) == ("Hello", "Hm", True)
    assert (reply.input_tokens, reply.output_tokens) == (100, 20)
    (seen,) = endpoint.seen
    assert (seen.prompt, seen.body["temperature"], seen.body["max_tokens"]) == ("Hi", 0.1, 1000)
    assert "n" not in seen.body
    assert caller.ask(Says(None), provider=provider).text == ""


@both
@pytest.mark.parametrize(
    "trouble",
    [
        Raw(500),
        Raw(503, {"error": {"message": "Loading model"}}),
        Raw(529),
        Raw(429, headers={"Retry-After": "soon"}),
        Raw(200, "<html>Sign in</html>"),
        Raw(200, '{"choices": [', {"Content-Type": "application/json"}),
        Raw(200, {"error": {"message": "upstream failed"}}),
        Raw(200, {"choices": []}),
    ],
)
def test_passing_trouble_is_retried_and_then_given_up(caller, endpoint, provider, trouble):
    assert caller.ask(trouble, trouble, "Fine", provider=provider).text == "Fine"
    assert len(caller.log) == 2
    with pytest.raises(RetryableError):
        caller.ask(trouble, provider=provider, retries=1)
    assert len(endpoint.seen) == 5


@both
def test_a_time_out_is_retried(caller, provider):
    with pytest.raises(RetryableError, match=r"no reply within 0\.1 s"):
        caller.ask(HANG, provider=provider, request_seconds=0.1, retries=1)
    assert len(caller.log) == 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed_until_a_hang_up(caller, endpoint, as_date):
    wait = formatdate(time.time() + 5000, usegmt=True) if as_date else "4990"
    future = caller.start(Raw(429, headers={"Retry-After": wait}), "Too early")
    assert "Asking again in 49" in eventually(lambda: caller.log)[0]
    caller.lines[0].close()
    assert (future.cancelled(), len(endpoint.seen)) == (True, 1)


def test_nothing_listening_is_said_plainly(caller):
    with closing(socket.socket()) as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(RetryableError, match=r"cannot reach http://127\.0\.0\.1"):
            caller.ask("", url=f"http://127.0.0.1:{unused.getsockname()[1]}", retries=0)


@both
def test_a_model_that_takes_no_temperature_is_asked_without(caller, provider):
    def script(seen):
        return refusal("`temperature` is not supported") if "temperature" in seen.body else "Fine"

    reply = caller.ask(script, provider=provider)
    assert (reply.text, reply.temperature, caller.log) == ("Fine", None, [])


def test_the_token_limit_gets_the_name_and_size_that_the_endpoint_takes(caller, endpoint):
    def script(seen):
        if "max_tokens" in seen.body:
            return refusal("'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        return (
            refusal("max_tokens is too large") if seen.body["max_completion_tokens"] > 600 else ""
        )

    caller.ask(script)
    assert endpoint.seen[-1].body["max_completion_tokens"] == 500


@both
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (
            Raw(401, {"error": f"Incorrect key: {KEY[:9]}***"}),
            r"HTTP 401: it refuses the key in \w+_API_KEY$",
        ),
        (Raw(404, {"error": "no such model"}), "no such model.*check the base URL"),
        (Raw(429, {"error": {"code": "insufficient_quota"}}), "insufficient_quota"),
        (refusal(f"the prompt is too long for {KEY}"), r"too long for \[secret\]"),
    ],
)
def test_a_lasting_failure_comes_at_once_without_the_key(
    caller, endpoint, monkeypatch, provider, answer, words
):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY + "\n")
    with pytest.raises(ModelError, match=words):
        caller.ask(answer, provider=provider)
    (seen,) = endpoint.seen
    assert KEY in (seen.headers.get("x-api-key") or seen.headers["authorization"])


@both
def test_secrets_go_only_where_the_operator_said(caller, endpoint, monkeypatch, provider):
    monkeypatch.setenv("LLM_GATEWAY_KEY", KEY)
    monkeypatch.setenv("KERNELFORGE_LLM_HEADERS", "X-Gate: $LLM_GATEWAY_KEY\nX-Team: kernels")
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID"):
        monkeypatch.setenv(f"{provider.upper()}_{name}", KEY + name)
    monkeypatch.setenv(f"{provider.upper()}_CUSTOM_HEADERS", f"X-Other: {KEY}")

    assert caller.ask(f"You sent {KEY}", provider=provider).text == "You sent [secret]"
    assert (endpoint.seen[0].headers["x-gate"], endpoint.seen[0].headers["x-team"]) == (
        KEY,
        "kernels",
    )
    caller.ask("Typed on a page", provider=provider, operators_url=None)
    assert KEY not in str(endpoint.seen[1])
    monkeypatch.setenv("KERNELFORGE_LLM_URL", endpoint.url + "/")
    caller.ask("Typed, but the operator's own", provider=provider, operators_url=None)
    assert endpoint.seen[2].headers["x-gate"] == KEY

    with ScriptedEndpoint() as other, pytest.raises(ModelError, match="HTTP 307"):
        caller.ask(Raw(307, headers={"Location": other.url}), provider=provider)
    assert other.seen == []


def test_a_gateways_secrets_never_go_to_the_makers_own_api(monkeypatch):
    monkeypatch.setenv("LLM_GATEWAY_KEY", KEY)
    monkeypatch.setenv("KERNELFORGE_LLM_HEADERS", '{"X-Gate": "$LLM_GATEWAY_KEY"}')
    found = find_endpoint(ModelOptions(provider="anthropic", model="m"))
    assert (found.key, found.headers) == (None, {})


def test_a_server_with_one_model_needs_no_name(caller, endpoint):
    assert caller.ask(Says("Hi", usage=False), model=None).model == "scripted"
    endpoint.models = ["small", "large"]
    with pytest.raises(ModelError, match=r"--model.*offers: small, large"):
        caller.ask("Hi", model=None)
    endpoint.models = None
    assert caller.ask(Says("Hi", usage=False), model=None).input_tokens is None


@pytest.mark.parametrize(
    ("variables", "settings", "expected"),
    [
        (
            {"OPENAI_API_KEY": "a", "LLM_GATEWAY_KEY": "g"},
            {"model": "m"},
            ("https://api.openai.com/v1", "a"),
        ),
        (
            {"OPENAI_API_KEY": "a", "ANTHROPIC_API_KEY": "b"},
            {"model": "claude-x"},
            ("https://api.anthropic.com", "b"),
        ),
        ({"OPENAI_BASE_URL": "http://box:1", "LLM_GATEWAY_KEY": "g"}, {}, ("http://box:1/v1", "g")),
        (
            {"ANTHROPIC_API_KEY": "b"},
            {"base_url": "http://box/x/chat/completions"},
            ("http://box/x", None),
        ),
    ],
)
def test_the_environment_decides_what_is_not_given(monkeypatch, variables, settings, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    found = find_endpoint(read_options(ModelOptions, settings))
    assert (found.url, found.key) == expected


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "no language model is configured"),
        ({"provider": "openai"}, "name the model"),
        ({"base_url": "localhost:8080"}, "must look like"),
        ({"base_url": "http://me:hunter2@box/v1"}, "may hold no password"),
        ({"base_url": "http://box/v1?key=hunter2"}, "may hold no password or query"),
        ({"adapter": "absent"}, "is no adapter"),
    ],
)
def test_what_is_missing_is_named(settings, words):
    with pytest.raises(InputError, match=words) as raised:
        find_endpoint(read_options(ModelOptions, settings))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("said", "room"),
    [
        ("maximum context length is 4096 tokens and your request has 3500 input tokens", 596),
        ("maximum context length is 4096 tokens. You requested 4500 (3500 in the messages)", 596),
        ("input length and `max_tokens` exceed context limit: 3500 + 1000 > 4096", 596),
        ("maximum context length is 4096. Your prompt contains at least 3097 input tokens", 500),
    ],
)
def test_a_long_prompt_gets_the_room_that_is_left_and_the_next_is_not_limited(endpoint, said, room):
    endpoint.script = [refusal(said), "Hello"]
    with closing(ModelClient(ModelOptions(base_url=endpoint.url), print)) as client:
        replies = [client.ask(Request(x, 0, 1000), lambda reply, _: reply).result() for x in "ab"]
    assert [each.body["max_tokens"] for each in endpoint.seen] == [1000, room, 1000]
    assert [each.room for each in replies] == [room, None]


def test_a_cut_prompt_is_told_by_its_tokens():
    prompt = "for i in range(n):\n    total += values[i]\n" * 400  # 6,000 tokens or so.
    assert [seems_cut(prompt, count) for count in (2048, 4096, 4500, 6000)] == [
        True,
        True,
        False,
        False,
    ]

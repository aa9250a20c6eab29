"""Any endpoint that speaks OpenAI's chat completions."""

from typing import Any

import openai

from backend.optimize.llm.endpoint import Endpoint
from backend.optimize.llm.model import ModelError, Reply, Request, RetryableError
from backend.optimize.llm.remote import NO_KEY, RemoteModel, count

_LISTED_MODELS = 10


class OpenAiModel(RemoteModel):
    def __init__(self, endpoint: Endpoint, seconds: float) -> None:
        super().__init__(openai, endpoint, seconds)
        self._client = openai.AsyncOpenAI(api_key=endpoint.key or NO_KEY, **self._client_settings())
        self._name = endpoint.model

    async def close(self) -> None:
        await self._client.close()

    async def _send(self, request: Request) -> Reply:
        self._name = self._name or await self._only_model()
        completion = await self._client.chat.completions.create(
            model=self._name,
            messages=[{"role": "user", "content": request.prompt}],
            temperature=openai.omit if request.temperature is None else request.temperature,
            extra_body={self._limit_name: request.max_tokens},
        )
        if error := getattr(completion, "error", None):  # Some gateways say so with HTTP 200.
            said = self._endpoint.redact(str(error))[:300]
            raise RetryableError(f"{self._endpoint.url} reports an error: {said}")
        choice, usage = completion.choices[0], completion.usage
        thoughts = (
            getattr(choice.message, name, "") for name in ("reasoning_content", "reasoning")
        )
        return Reply(
            str(completion.model or self._name)[:200],  # Some servers ignore the name asked for.
            _text_of(choice.message.content) or choice.message.refusal or "",
            str(next(filter(None, thoughts), "")),
            choice.finish_reason == "length",
            request.temperature,
            count(usage and usage.prompt_tokens),
            count(usage and usage.completion_tokens),
        )

    async def _only_model(self) -> str:
        try:
            names = [str(each.id) for each in (await self._client.models.list()).data]
        except openai.APIStatusError as error:
            if error.status_code not in (404, 405, 501):
                raise
            return "default"  # A server that lists no models has only one.
        if len(names) != 1:
            offered = ", ".join(names[:_LISTED_MODELS]) or "none"
            raise ModelError(f"name a model with --model; {self._endpoint.url} offers: {offered}")
        return names[0]


def _text_of(content: Any) -> str:
    """Some servers send a list of parts."""
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return str(content or "")

"""Anthropic's Messages API."""

import anthropic

from backend.optimize.llm.endpoint import Endpoint
from backend.optimize.llm.model import ModelError, Reply, Request
from backend.optimize.llm.remote import NO_KEY, RemoteModel, count


class AnthropicModel(RemoteModel):
    def __init__(self, endpoint: Endpoint, seconds: float) -> None:
        super().__init__(anthropic, endpoint, seconds)
        key, is_token = endpoint.key or NO_KEY, endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN"
        self._client = anthropic.AsyncAnthropic(
            api_key=None if is_token else key,
            auth_token=key if is_token else None,
            **self._client_settings(),
        )

    async def close(self) -> None:
        await self._client.close()

    async def _send(self, request: Request) -> Reply:
        if not (name := self._endpoint.model):
            raise ModelError(f"name the model to use at {self._endpoint.url}: --model")
        temperature = None if request.temperature is None else min(request.temperature, 1)
        message = await self._client.messages.create(
            model=name,
            max_tokens=request.max_tokens,
            messages=[{"role": "user", "content": request.prompt}],
            # The SDK has no parameter for it, as only some models take one.
            extra_body={} if temperature is None else {"temperature": temperature},
        )
        usage = message.usage
        return Reply(
            name,
            "".join(block.text for block in message.content if block.type == "text"),
            "".join(block.thinking for block in message.content if block.type == "thinking"),
            message.stop_reason in ("max_tokens", "model_context_window_exceeded"),
            temperature,
            count(usage and usage.input_tokens),
            count(usage and usage.output_tokens),
        )

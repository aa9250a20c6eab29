"""What a server's refusals and token counts say about the room in its model's context."""

import re

SHORTEST_REPLY = 256
"""With less room than this, no kernel can be written."""

_CONTEXT = re.compile(r"context length (?:is|of) (?:only )?(\d+)|context limit: \d+ \+ \d+ > (\d+)")
_PROMPT = re.compile(
    r"(?<!at least )\b(\d+) (?:input tokens|in the messages|in your prompt|tokens from the input)"
    r"|context limit: (\d+)|resulted in (\d+)"
)
_OUTPUT_LIMIT = re.compile(r"at most (\d+) completion|max_tokens: \d+ > (\d+)")
_PIECE = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]+")
# No tokenizer needs much less than a token for each word or run of signs, and few need two.
_LEAST_TOKENS_A_PIECE, _USUAL_TOKENS_A_PIECE = 0.6, 1.2
_CONTEXT_SIZES = [2**power for power in range(9, 18)]


def is_about_context(refusal: str) -> bool:
    return "context length" in refusal or "context limit" in refusal


def room_after(refusal: str, asked: int) -> int:
    """The longest reply that fits beside this prompt. Where it is not stated, half is tried."""
    context, prompt = _number(_CONTEXT, refusal), _number(_PROMPT, refusal)
    return context - prompt if context and prompt and context - prompt < asked else asked // 2


def output_limit_in(refusal: str, asked: int) -> int:
    """The longest reply that the model gives to any prompt."""
    stated = _number(_OUTPUT_LIMIT, refusal)
    return stated if 0 < stated < asked else asked // 2


def seems_cut(prompt: str, counted: int) -> bool:
    """Ollama cuts a prompt to its context, and tells that only by the tokens that it counted."""
    pieces = len(_PIECE.findall(prompt))
    fills_a_context = any(abs(counted - size) <= 4 for size in _CONTEXT_SIZES)
    return counted < pieces * (_USUAL_TOKENS_A_PIECE if fills_a_context else _LEAST_TOKENS_A_PIECE)


def _number(pattern: re.Pattern[str], text: str) -> int:
    return int(found[found.lastindex or 0]) if (found := pattern.search(text)) else 0

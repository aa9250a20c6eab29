"""Reads chats, as JSONL or as a JSON array. A bad row is named, before any model loads."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from verification.core.candidate import read_text
from verification.core.errors import InputError
from verification.core.options import Files

Chat = list[dict[str, str]]

# Ours, by the names that OpenAI's and ShareGPT's formats have.
_ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user"}
_ROLES |= dict.fromkeys(("assistant", "gpt"), "assistant")
_TOOL_ROLES = ("tool", "function", "function_call", "observation")
# Training would leave these out, and so teach something else than the row says.
_UNSUPPORTED = (
    "tools",
    "functions",
    "tool_calls",
    "function_call",
    "reasoning_content",
    "thinking",
)
_WEIGHTS = ("weight", "train", "loss")


class ChatRow(NamedTuple):
    place: str
    """Such as `line 3`."""
    fields: Mapping[str, Any]
    chat: Chat
    """It ends with the answer to learn. Empty if the row excludes all its answers."""


def read_chats(path: Path) -> Files:
    chats_in(text := read_text(path), path.name)
    return {path.name: text.encode()}


def chats_in(text: str, name: str, action: str | None = None) -> list[Chat]:
    """The chats to learn, without the rows that are for another `action`."""
    rows = [x for x in rows_in(text, name) if action in (None, x.fields.get("action", action))]
    if not rows:
        raise InputError(f"{name} has no rows" + (f" for --action {action}" if action else ""))
    if not any(each.chat for each in rows):
        raise InputError(f"{name} has nothing to learn: every answer has the weight 0")
    return [each.chat for each in rows if each.chat]


def rows_in(text: str, name: str) -> Iterator[ChatRow]:
    for place, fields in _objects_in(text, name):
        try:
            yield ChatRow(place, fields, _chat_of(fields))
        except ValueError as error:
            raise InputError(f"{name}, {place}: {error}") from None


def _objects_in(text: str, name: str) -> Iterator[tuple[str, Any]]:
    # Not splitlines, which also splits at characters that JSON may hold unescaped.
    lines = [x.removeprefix("\ufeff").strip() for x in re.split(r"\r\n?|\n", text)]
    is_array, number = next(filter(None, lines), "").startswith("["), 1
    try:
        if is_array:
            yield from ((f"item {n}", x) for n, x in enumerate(json.loads("\n".join(lines)), 1))
            return
        for number, line in enumerate(lines, 1):
            if line:
                yield f"line {number}", json.loads(line)
    except (ValueError, RecursionError) as error:
        number = getattr(error, "lineno", 1) if is_array else number
        wanted = "one JSON array of rows" if is_array else "one whole JSON object on one line"
        raise InputError(f"{name}, line {number}: this is not {wanted}") from None


def _chat_of(row: Any) -> Chat:
    given = row.get("messages") or row.get("conversations") if isinstance(row, dict) else None
    if not isinstance(given, list) or len(given) < 2:
        raise ValueError('a row needs "messages", a list with a question and its answer')
    _refuse_unsupported(row)
    system = [{"role": "system", "content": row["system"]}] if row.get("system") else []
    chat = [*map(_message_of, system + given)]
    if chat[-1]["role"] != "assistant" or not chat[-1]["content"].strip():
        raise ValueError("the last message must be the assistant's answer")
    pairs = enumerate(zip(system + given, chat, strict=True))
    learnt = [n for n, (x, ours) in pairs if n and ours["role"] == "assistant" and _is_learnt(x)]
    return chat[: learnt[-1] + 1] if learnt and _is_learnt({"weight": row.get("weight")}) else []


def _message_of(given: Any) -> dict[str, str]:
    fields = given if isinstance(given, dict) else {}
    _refuse_unsupported(fields)
    role, content = (
        str(fields.get("role", fields.get("from"))),
        fields.get("content", fields.get("value")),
    )
    if role in _TOOL_ROLES:
        raise ValueError(
            f'training does not support tools, so remove the rows with the role "{role}"'
        )
    if isinstance(content, list):
        content = "".join(map(_text_of, content))
    if role not in _ROLES or not isinstance(content, str):
        raise ValueError(
            'each message needs a "role" (system, user, assistant) and text as its "content"'
        )
    if half := re.search("[\ud800-\udfff]", content):
        raise ValueError(f"{half[0]!a} is half of a character, as from a cut emoji")
    return {"role": _ROLES[role], "content": content}


def _text_of(part: Any) -> str:
    match part:
        case {"type": "text" | "input_text" | "output_text", "text": str(text)} | str(text):
            return text
    kind = part.get("type") if isinstance(part, dict) else part
    raise ValueError(
        f'training needs parts of the type "text" with a "text", and not this {str(kind)[:30]!a}'
    )


def _refuse_unsupported(fields: Mapping[str, Any]) -> None:
    if name := next((x for x in _UNSUPPORTED if fields.get(x) and fields[x] != "[]"), None):
        raise ValueError(
            f'training would drop its "{name}"; remove that, or write it into "content"'
        )


def _is_learnt(fields: Mapping[str, Any]) -> bool:
    weights = [fields[name] for name in _WEIGHTS if fields.get(name) is not None]
    if other := [each for each in weights if each not in (0, 1)]:
        raise ValueError(f"a weight must be 0 or 1, and not {str(other[0])[:30]}")
    return all(weights)

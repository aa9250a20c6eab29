"""Reads chat-format JSONL. A bad row is named by its line, before any model loads."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from verification.core.candidate import read_text
from verification.core.errors import InputError
from verification.core.options import Files

Chat = list[dict[str, str]]

_ROLES = ("system", "user", "assistant")


def read_chats(path: Path) -> Files:
    chats_in(text := read_text(path), path.name)
    return {path.name: text.encode()}


def chats_in(text: str, name: str, action: str | None = None) -> list[Chat]:
    """The text's chats, without the rows that are for another `action`."""
    chats = []
    for number, line in _numbered_rows(text):
        try:
            row = json.loads(line)
            chat = _chat_of(row)
        except (ValueError, RecursionError) as error:
            is_syntax = isinstance(error, json.JSONDecodeError | RecursionError)
            reason = "this is not one whole JSON object on one line" if is_syntax else error
            raise InputError(f"{name}, line {number}: {reason}") from None
        if action is None or row.get("action", action) == action:
            chats.append(chat)
    if not chats:
        raise InputError(f"{name} has no rows" + (f" for --action {action}" if action else ""))
    return chats


def rows_in(text: str) -> dict[int, dict[str, Any]]:
    """The rows of a text that `chats_in` has accepted, by line number."""
    return {number: json.loads(line) for number, line in _numbered_rows(text)}


def _numbered_rows(text: str) -> Iterator[tuple[int, str]]:
    # Not splitlines, which also splits at characters that JSON may hold unescaped.
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for number, line in enumerate(lines, 1):
        if line := line.removeprefix("\ufeff").strip():
            yield number, line


def _chat_of(row: Any) -> Chat:
    messages = row.get("messages") if isinstance(row, dict) else None
    if not isinstance(messages, list) or len(messages) < 2:
        raise ValueError('a row needs "messages", a list with a question and its answer')
    for each in messages:
        if not (
            isinstance(each, dict)
            and each.get("role") in _ROLES
            and isinstance(each.get("content"), str)
        ):
            raise ValueError(
                f'each message needs a "role" ({", ".join(_ROLES)}) and text as its "content"'
            )
        if half := re.search("[\ud800-\udfff]", each["content"]):
            raise ValueError(f"{half[0]!a} is half of a character, as from a cut emoji")
    if messages[-1]["role"] != "assistant" or not messages[-1]["content"].strip():
        raise ValueError("the last message must be the assistant's answer")
    return [{"role": each["role"], "content": each["content"]} for each in messages]

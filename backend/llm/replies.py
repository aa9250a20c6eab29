"""Finds the code in a model's reply, however it is wrapped."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from backend.llm.languages import Language

_TAG = r"(?:think|thinking|reasoning)"
# A chat template may have opened the block itself, and a token limit may have left it open.
_THOUGHTS = re.compile(
    rf"<{_TAG}>.*?(?:</{_TAG}>|\Z)|\A(?:(?!<{_TAG}>).)*?</{_TAG}>", re.DOTALL | re.IGNORECASE
)
_OPENING = re.compile(r"(?:^[ \t]*(~{3,})|(`{3,}))[ \t]*([\w+#.-]*)[^`\n]*$")
_NOT_CODE = ("bash", "sh", "shell", "console", "diff", "cmake", "makefile", "output")


class NoCodeError(Exception):
    """The message says why, to a person and to the model alike."""


class _Block(NamedTuple):
    code: str
    is_closed: bool


def code_in(
    reply: str, language: Language, *, is_cut_off: bool = False, thought: bool = False
) -> str:
    """`thought` is for a model whose thinking came apart from its reply."""
    reply = reply.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    answer, thoughts = _THOUGHTS.subn("", reply)
    blocks = [each for each in _blocks(answer) if each.code.strip()]
    usable = [each.code for each in blocks if each.is_closed or not is_cut_off]
    # A model that corrects itself puts its final answer last.
    for index in reversed(range(len(usable))):
        if language.entry_point.search(usable[index]):
            return _tidy(language.whole(usable[index], usable[:index]))
    if is_cut_off:
        raise NoCodeError("the reply was cut off at the token limit before its code was complete")
    if bare := not usable and language.bare_code(answer):
        return _tidy(bare)
    if usable:
        return _tidy(max(usable, key=len))  # Its build will say what it lacks.
    if answer.strip():
        raise NoCodeError("the reply holds no code")
    raise NoCodeError(f"the reply {'holds only thinking' if thoughts or thought else 'is empty'}")


def _blocks(text: str) -> Iterator[_Block]:
    lines = iter(text.split("\n"))
    for line in lines:
        if not (opening := _OPENING.search(line)):
            continue
        fence, body, is_closed = opening[1] or opening[2], [], False
        for inner in lines:
            code = inner.rstrip().rstrip(fence[0])
            # Backticks may close it at the end of a line of code, but not at the end of a comment.
            is_alone, is_comment = not code.strip(), "//" in code or "# " in code
            if inner.rstrip().endswith(fence) and (is_alone or (opening[2] and not is_comment)):
                is_closed = True
                body.append(code)
                break
            body.append(inner)
        if opening[3].lower() not in _NOT_CODE:
            yield _Block("\n".join(body).rstrip(), is_closed)


def _tidy(code: str) -> str:
    """The compiler's line numbers are then those that the model would count."""
    return textwrap.dedent(code).strip("\n").rstrip() + "\n"

"""Finds the code in a model's reply, however it is wrapped."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from backend.tasks.languages import Language

_TAG = r"(?:think|thinking|reasoning)"
# A chat template may have opened the block itself, and a token limit may have left it open.
_THOUGHTS = re.compile(
    rf"<{_TAG}>.*?</{_TAG}>|^\s*<{_TAG}>.*|\A(?:(?!<{_TAG}>).)*?</{_TAG}>",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)
_OPENING = re.compile(r"(?:^[ \t]*(~{3,})|(`{3,}))[ \t]*([\w+#.-]*)[^`\n]*$")
_EXCERPT = 0.25
_PROSE = ("text", "txt", "plaintext", "markdown", "pseudocode")
_NOT_CODE = ("bash", "sh", "shell", "console", "diff", "cmake", "makefile", "output")


class NoCodeError(Exception):
    """The message says why, to a person and to the model alike."""


class _Block(NamedTuple):
    code: str
    is_closed: bool
    tag: str


def code_in(
    reply: str, language: Language, *, is_cut_off: bool = False, thought: bool = False
) -> str:
    """`thought` is for a model whose thinking came apart from its reply."""
    reply = reply.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    answer, thoughts = _THOUGHTS.subn("", reply)
    blocks = [each for each in _blocks(answer) if each.code.strip()]
    usable = [each for each in blocks if each.is_closed or not is_cut_off]
    whole = [each for each in usable if language.entry_point.search(each.code)]
    if whole:
        # A model that corrects itself puts its final answer last; an excerpt is much shorter.
        longest = max(len(each.code) for each in whole)
        chosen = next(each for each in reversed(whole) if len(each.code) >= _EXCERPT * longest)
        earlier = (each for each in usable[: usable.index(chosen)] if each not in whole)
        needed = [
            each.code
            for each in earlier
            if each.tag not in _PROSE and language.needs(chosen.code, each.code)
        ]
        return _tidy("\n\n".join(map(textwrap.dedent, [*needed, chosen.code])))
    if is_cut_off:
        raise NoCodeError("the reply was cut off at the token limit before its code was complete")
    if bare := language.bare_code(re.split(r"(?m)^[ \t]*(?:```|~~~)", answer)[0]):
        return _tidy(bare)
    if usable:
        return _tidy(max((each.code for each in usable), key=len))  # Its build says what it lacks.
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
            if inner.lstrip().startswith(fence):  # Prose may follow on the same line.
                is_closed = True
                break
            code = inner.rstrip().rstrip(fence[0])
            # Backticks may close it at the end of a line of code, but not at the end of a comment.
            is_comment = "//" in code or "# " in code
            if inner.rstrip().endswith(fence) and opening[2] and not is_comment:
                is_closed = True
                body.append(code)
                break
            body.append(inner)
        if opening[3].lower() not in _NOT_CODE:
            yield _Block("\n".join(body).rstrip(), is_closed, opening[3].lower())


def _tidy(code: str) -> str:
    """The compiler's line numbers are then those that the model would count."""
    return textwrap.dedent(code).strip("\n").rstrip() + "\n"

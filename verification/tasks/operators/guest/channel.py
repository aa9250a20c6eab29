"""The line to the judge: an order comes as one row of JSON, and its answer goes back as one."""

import json
import os
import traceback
from pathlib import Path
from typing import Any

Data = dict[str, Any]


class UnsupportedError(BaseException):
    """This machine cannot judge the code. No candidate's `except Exception` may hide that."""


class CompilerRefusalError(Exception):
    def __init__(self, refusal: Data) -> None:
        super().__init__(refusal["text"])
        self.refusal = refusal


class Channel:
    def __init__(self, orders_fd: int) -> None:
        self.answers_fd = int(os.environ.pop("KERNELFORGE_RESULT_FD"))
        self._orders, self._answers = os.fdopen(orders_fd, "rb"), os.fdopen(self.answers_fd, "wb")

    def report(self, facts: Data) -> None:
        """The judge keeps it, and does not answer."""
        self._say({"report": facts})

    def ask(self, message: Data) -> Data:
        self._say(message)
        order: Data = json.loads(self._orders.readline() or '{"do": "leave"}')
        return order

    def serve(self, handler: object) -> None:
        """Each order names a method of the handler."""
        answer: Data = {"pid": os.getpid()}
        while (order := self.ask(answer))["do"] != "leave":
            try:
                answer = getattr(handler, order.pop("do"))(**order) or {}
            except BaseException as error:
                answer = {"error": describe(error)}

    def _say(self, message: Data) -> None:
        self._answers.write(json.dumps(message).encode() + b"\n")
        self._answers.flush()


def describe(error: BaseException) -> Data:
    """The error, with its innermost place in a file of the sandbox's folder."""
    if refusal := getattr(error, "refusal", None):
        return {**refusal, "build": True}
    folder, places = os.environ["HOME"] + "/", []
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__) and cause not in causes:
        causes.append(cause)
    for each in causes:
        places += [
            (f.f_code.co_filename, line) for f, line in traceback.walk_tb(each.__traceback__)
        ]
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SyntaxError):
        places.append((str(Path(error.filename or "").absolute()), error.lineno or 1))
        text = f"{type(error).__name__}: {error.msg}"
    own = [(path.removeprefix(folder), line) for path, line in places if path.startswith(folder)]
    file, line = own[-1] if own else (None, None)
    is_ours = isinstance(error, UnsupportedError)
    text = str(error) if is_ours else text
    return {"text": text.replace(folder, ""), "file": file, "line": line, "unsupported": is_ours}

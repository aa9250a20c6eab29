"""Where a tune's stages do their work: in a process with PyTorch, or in an outside tool."""

import json
import pkgutil
import re
import socket
import subprocess
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from backend.runtime.context import JobContext
from backend.runtime.errors import JobFailedError
from backend.runtime.executor import LocalExecutor
from backend.runtime.processes import start_module
from backend.training.chat_data import Chat
from backend.training.process import logged_to

_COUNTED = re.compile(r"\[ *(\d+)/ *(\d+)\]|(\d+)%\|")
_ANSWER_SECONDS, _TAIL_BYTES = 3600, 4096
_PROMPT_CHARACTERS_A_TOKEN = 2


class ToolError(JobFailedError):
    pass


class StageRunner:
    def __init__(self, context: JobContext, logs: Path, advance: Callable[[float], None]) -> None:
        """`advance` is told how far the stage has come."""
        self._context, self._logs, self._advance = context, logs, advance
        self._process = LocalExecutor(quick=True)
        logs.mkdir(exist_ok=True)

    def close(self) -> None:
        self._process.close()

    def call(
        self, function: str, *arguments: object, watch: Callable[..., None] | None = None
    ) -> Any:
        """The function is named, so that only the other process imports it."""
        request = f"backend.training.finetune.{function}", self._logs / "pytorch.log", arguments
        if watch:
            future = self._process.submit_watched(watch, _call, *request)
        else:
            future = self._process.submit(_call, *request)
        try:
            return self._context.result_of(future)
        except ChildProcessError as error:
            raise JobFailedError(f"its process failed, perhaps for memory: {error}") from None

    def run(
        self, title: str, command: Sequence[str | Path], folder: Path | None = None, sign: str = ""
    ) -> None:
        """A tool that prints the `sign` has worked, whatever its exit code."""
        with self._started(title, command, folder) as (process, log):
            while process.poll() is None:
                self._context.wait_briefly([])
                for done, total, percent in _COUNTED.findall(_tail(log))[-1:]:
                    self._advance(int(percent) / 100 if percent else int(done) / max(int(total), 1))
            if process.returncode and not (sign and sign.encode() in log.read_bytes()):
                raise _failure(title, log)

    def ask_gguf(
        self, server: Path, gguf: Path, probes: Sequence[Chat], max_tokens: int
    ) -> list[str]:
        """Through llama-server, on loopback, as the language-model loop would."""
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        room = (
            max_tokens + 512 + max(len(json.dumps(x)) for x in probes) // _PROMPT_CHARACTERS_A_TOKEN
        )
        flags = "--host", "127.0.0.1", "--port", str(port), "-np", "1", "-c", str(room), "--jinja"
        url, context = f"http://127.0.0.1:{port}", self._context
        with self._started("llama-server", [server, "-m", gguf, *flags], None) as (process, log):
            while not _is_ready(url):
                context.wait_briefly([])
                if process.poll() is not None:
                    raise _failure("llama-server", log)
            try:
                return [
                    context.result_of(self._process.submit(_complete, url, each, max_tokens))
                    for each in probes
                ]
            except (OSError, ValueError, LookupError) as error:
                raise ToolError(f"llama-server gave no answer: {error}; see {log}") from None

    @contextmanager
    def _started(
        self, title: str, command: Sequence[str | Path], folder: Path | None
    ) -> Iterator[tuple["subprocess.Popen[bytes]", Path]]:
        log = self._logs / f"{title}.log"
        log.write_text("")
        words = map(str, (log, folder or self._logs, *command))
        with start_module(
            "backend.training.finetune.run_tool", *words
        ) as process:  # Leaving ends the tool.
            yield process, log


def _call(function: str, log_path: Path, arguments: Sequence[object], *watch: object) -> Any:
    with logged_to(log_path, "it"):
        return pkgutil.resolve_name(function)(*arguments, *watch)


def _open(request: urllib.request.Request | str, seconds: float) -> Any:
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        request, timeout=seconds
    )


def _is_ready(url: str) -> bool:
    with suppress(OSError), _open(f"{url}/health", 2):
        return True
    return False


def _complete(url: str, chat: Chat, max_tokens: int) -> str:
    body = json.dumps({"messages": chat, "temperature": 0, "max_tokens": max_tokens}).encode()
    headers = {"Content-Type": "application/json"}
    try:
        with _open(
            urllib.request.Request(f"{url}/v1/chat/completions", body, headers), _ANSWER_SECONDS
        ) as reply:
            return str(json.load(reply)["choices"][0]["message"]["content"] or "")
    except urllib.error.HTTPError as error:  # It holds a socket, which cannot be pickled.
        raise OSError(error.read(300).decode(errors="replace") or str(error)) from None


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        return file.read().decode(errors="replace")


def _failure(title: str, log: Path) -> ToolError:
    rows = _tail(log).strip().splitlines() or ["it printed nothing"]
    cause = next((row for row in reversed(rows) if "error" in row.lower()), rows[-1])
    return ToolError(f"{title} failed: {cause.strip()[:300]}; see {log}")

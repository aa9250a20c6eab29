"""A language model's endpoint on loopback that answers from a script, in OpenAI's or Anthropic's
form, by the route that is asked."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()


@dataclass
class Raw:
    status: int
    body: object = "trouble"
    headers: dict = field(default_factory=dict)


@dataclass
class Says:
    text: str | None
    cut_off: bool = False
    thinking: str = ""
    usage: bool = True
    model: str | None = None


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][0]["content"]


def fenced(code, language="python"):
    return f"Here it is:\n```{language}\n{code}\n```\nThat should be faster."


class ScriptedEndpoint(ThreadingHTTPServer):
    """`script` is a list of answers, whose last repeats, or a function of what was seen."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.models, self.seen = ["Hello."], ["scripted"], []
        self.lock, self.closing = threading.Lock(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def answer_to(self, seen):
        with self.lock:
            self.seen.append(seen)
            if callable(self.script):
                return self.script(seen)
            return self.script[min(len(self.seen), len(self.script)) - 1]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        listed = {"object": "list", "data": [{"id": name} for name in self.server.models or ()]}
        self._send(Raw(200, listed) if self.server.models else Raw(404))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answer_to(Seen(self.path, headers, body))
        if answer is HANG:
            self.server.closing.wait()
        elif isinstance(answer, Raw):
            self._send(answer)
        else:
            says = answer if isinstance(answer, Says) else Says(answer)
            forms = {"/v1/messages": _as_anthropic, "/v1/chat/completions": _as_openai}
            self._send(Raw(200, forms[self.path](says)) if self.path in forms else Raw(404))

    def _send(self, raw):
        is_text = isinstance(raw.body, str)
        content = (raw.body if is_text else json.dumps(raw.body)).encode()
        headers = {"Content-Type": "text/html" if is_text else "application/json", **raw.headers}
        with suppress(ConnectionError):
            self.send_response(raw.status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)


def _as_openai(says):
    message = {"role": "assistant", "content": says.text, "reasoning_content": says.thinking}
    choice = {"index": 0, "message": message, "finish_reason": "length" if says.cut_off else "stop"}
    usage = {"usage": {"prompt_tokens": 100, "completion_tokens": 20}} if says.usage else {}
    return {"object": "chat.completion", "choices": [choice], "model": says.model, **usage}


def _as_anthropic(says):
    thinking = {"type": "thinking", "thinking": says.thinking, "signature": ""}
    return {
        "type": "message",
        "role": "assistant",
        "content": [thinking] * bool(says.thinking)
        + [{"type": "text", "text": says.text}] * bool(says.text),
        "stop_reason": "max_tokens" if says.cut_off else "end_turn",
        "usage": {"input_tokens": 100, "output_tokens": 20},
    }

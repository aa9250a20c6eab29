"""The routes of Hugging Face's Hub that a dataset repository needs, on loopback."""

import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPO, TOKEN = "team/adapters", "hf_made_up"


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.created, self.commits, self.refuses_commits = {}, None, 0, False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def sha(self):
        return f"{self.commits:040x}"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        name = path.partition(f"/resolve/{hub.sha}/")[2]
        if hub.created is None or self.headers["Authorization"] != f"Bearer {TOKEN}":
            self._send(404, {}, {"X-Error-Code": "RepoNotFound"})
        elif path == f"/api/datasets/{REPO}":
            self._send(200, {"id": REPO, "sha": hub.sha})
        elif name in hub.files:
            digest = hashlib.sha1(hub.files[name]).hexdigest()
            self._send(200, hub.files[name], {"ETag": f'"{digest}"', "X-Repo-Commit": hub.sha})
        else:
            self._send(404, {}, {"X-Error-Code": "EntryNotFound"})

    def do_HEAD(self):
        self.do_GET()

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/repos/create":
            hub.created = json.loads(body)
            self._send(200, {"url": f"{hub.url}/datasets/{REPO}"})
        elif "/preupload/" in self.path:
            how = {"uploadMode": "regular", "shouldIgnore": False}
            self._send(
                200,
                {"files": [{"path": each["path"], **how} for each in json.loads(body)["files"]]},
            )
        elif "/commit/" in self.path and not hub.refuses_commits:
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    hub.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            hub.commits += 1
            self._send(
                200,
                {"commitUrl": f"{hub.url}/datasets/{REPO}/commit/{hub.sha}", "commitOid": hub.sha},
            )
        else:
            self._send(403, {"error": "refused"})

    def _send(self, status, body, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

"""A server on loopback that stands in for the Hub and for trackers, and notes all that it is sent."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "a" * 40
CARD = b"---\nlicense: mit\n---\n"
_FILE = {"type": "file", "path": "README.md", "size": len(CARD), "oid": COMMIT}
# The Hub has one repository, me/published.
_READS = {
    "GET /api/whoami-v2": {"name": "me"},
    "GET /api/models/me/published": {"id": "me/published", "sha": COMMIT, "xetEnabled": True},
    "GET /api/models/me/published/revision/main": {"id": "me/published", "sha": COMMIT, "xetEnabled": True},
    "POST /api/models/me/published/paths-info/main": [_FILE],
    "POST /api/generate": [{"generated_text": "four"}],
    "GET /me/published/resolve/main/README.md": CARD,
    "HEAD /me/published/resolve/main/README.md": CARD,
}


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.requests = []

    @property
    def writes(self):
        """With the requests that only a write begins with."""
        others = (each for each in self.requests if each not in _READS)
        return [each for each in others if each.split()[0] not in ("GET", "HEAD") or "git-receive-pack" in each]

    def confining(self):
        """The start of a command that can reach no other host, since this server is also its proxy."""
        proxies = (f"{name}={self.address}" for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"))
        return ["env", *proxies, "no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1"]


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        asked = f"{self.command} {self.path if 'service=' in self.path else self.path.partition('?')[0]}"
        self.server.requests.append(asked)
        content = _READS.get(asked, {})
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(200 if asked in _READS or self.command == "DELETE" else 404)
        headers = {"Content-Length": len(body), "ETag": COMMIT, "X-Repo-Commit": COMMIT}
        if asked not in _READS:
            headers["X-Error-Code"] = "EntryNotFound" if "/me/published/" in asked else "RepoNotFound"
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = answer

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

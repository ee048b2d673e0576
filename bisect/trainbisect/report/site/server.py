"""Shows a published site to this machine only."""

from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from trainbisect.base.errors import SetupError


class _Handler(SimpleHTTPRequestHandler):
    def list_directory(self, path: Any) -> None:
        self.send_error(HTTPStatus.NOT_FOUND)

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # so that a reload shows the latest publish
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged: they would bury the address."""


def open_server(site: Path, port: int) -> ThreadingHTTPServer:
    if not (site / "index.html").is_file():
        raise SetupError(f"there is no site in {site}", next_step="trainbisect publish, or --output with its folder")
    try:
        return ThreadingHTTPServer(("127.0.0.1", port), partial(_Handler, directory=str(site)))
    except OSError as error:
        raise SetupError(
            f"cannot listen on port {port}", error.strerror or "", next_step="--port 0, which takes a free one"
        ) from error

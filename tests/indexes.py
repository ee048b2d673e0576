"""A package index on loopback, for the tool and for uv.

with serve_index(wheel("demo", "1.0", {"demo/__init__.py": ""}, uploaded="2023-01-01")) as index:
    ReleaseHistory("demo", cache, IndexSettings(index.url))
"""

import base64
import hashlib
import html
import io
import json
import re
import ssl
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

JSON_TYPE = "application/vnd.pypi.simple.v1+json"


@dataclass
class File:
    name: str
    version: str
    filename: str
    content: bytes
    uploaded: str = "2024-01-01"  # an ISO date or time, in UTC
    yanked: bool = False
    requires_python: str = ""
    sha256: str = ""  # what the index claims; the true hash unless given

    def __post_init__(self):
        self.sha256 = self.sha256 or hashlib.sha256(self.content).hexdigest()


def wheel(name, version, files=None, *, requires=(), tag="py3-none-any", metadata=(), **listing):
    """`metadata` is further lines of METADATA, and `listing` is fields of File."""
    stem = f"{name.replace('-', '_')}-{version}"
    pure = str(tag.endswith("none-any")).lower()
    if listing.get("requires_python"):
        metadata = [*metadata, f"Requires-Python: {listing['requires_python']}"]
    contents = _encoded(
        {
            **({f"{name.replace('-', '_')}/__init__.py": f"__version__ = {version!r}\n"} if files is None else files),
            f"{stem}.dist-info/METADATA": _metadata(
                name, version, [*(f"Requires-Dist: {r}" for r in requires), *metadata]
            ),
            f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: {pure}\nTag: {tag}\n",
        }
    )
    record = "".join(f"{path},sha256={_record_hash(data)},{len(data)}\n" for path, data in contents.items())
    contents[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n".encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in contents.items():
            entry = zipfile.ZipInfo(path)  # with a fixed time, so that the same files give the same hash
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data)
    return File(name, version, f"{stem}-{tag}.whl", buffer.getvalue(), **listing)


def sdist(name, version, files, *, metadata=(), **listing):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, data in _encoded({"PKG-INFO": _metadata(name, version, metadata), **files}).items():
            member = tarfile.TarInfo(f"{name}-{version}/{path}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return File(name, version, f"{name}-{version}.tar.gz", buffer.getvalue(), **listing)


@dataclass
class Index:
    files: list  # may be changed while it is served
    html_only: bool = False  # PEP 503 alone, which has no upload times
    password: str = ""  # as USER:PASSWORD
    refusals: list = field(default_factory=list)  # (start of a path, status): each answers one request
    url: str = ""
    requests: list = field(default_factory=list)  # the path of every GET

    @property
    def downloads(self):
        return [path.removeprefix("/files/") for path in self.requests if path.startswith("/files/")]

    def refusal(self, path, authorization):
        if self.password and authorization != f"Basic {base64.b64encode(self.password.encode()).decode()}":
            return 401
        for each in (each for each in self.refusals if path.startswith(each[0])):
            self.refusals.remove(each)
            return each[1]
        return None

    def answer(self, path, accept):
        """The content type and body for a path, or None."""
        kind, _, name = re.sub("^/whl/\\w+", "/simple", path).strip("/").partition("/")
        if kind == "files":
            return next((("application/octet-stream", f.content) for f in self.files if f.filename == name), None)
        files = [file for file in self.files if canonicalize_name(file.name) == name]
        if kind != "simple" or not files:
            return None
        if self.html_only or JSON_TYPE not in accept:
            return "text/html", f"<!DOCTYPE html><html><body>{''.join(map(_link, files))}</body></html>".encode()
        page = {"meta": {"api-version": "1.1"}, "name": name, "versions": sorted({file.version for file in files})}
        return JSON_TYPE, json.dumps({**page, "files": [_entry(file) for file in files]}).encode()


@contextmanager
def serve_index(*files, html_only=False, password="", authority=None):
    """With `authority`, a trustme.CA, it speaks TLS. It also answers as a proxy does, and under /whl/BUILD."""
    index = Index(list(files), html_only, password)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = urlsplit(self.path).path.replace("%2B", "+")
            answer = index.answer(path, self.headers.get("Accept", ""))
            status = index.refusal(path, self.headers.get("Authorization")) or (200 if answer else 404)
            content_type, body = answer if status == 200 else ("text/plain", b"no")
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.send_header("Retry-After", "1")
            self.end_headers()
            return body

        def do_GET(self):
            index.requests.append(self.path)
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        index.url = f"http{'s' * bool(authority)}://127.0.0.1:{server.server_port}/simple"
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
        thread.start()
        try:
            yield index
        finally:
            server.shutdown()
            thread.join()


def _entry(file):
    return {
        "filename": file.filename,
        "url": f"/files/{file.filename}",
        "hashes": {"sha256": file.sha256},
        "size": len(file.content),
        "upload-time": f"{datetime.fromisoformat(file.uploaded):%Y-%m-%dT%H:%M:%SZ}",
        "requires-python": file.requires_python or None,
        "yanked": file.yanked,
    }


def _link(file):
    attributes = ' data-yanked=""' if file.yanked else ""
    if file.requires_python:
        attributes += f' data-requires-python="{html.escape(file.requires_python)}"'
    return f'<a href="/files/{file.filename}#sha256={file.sha256}"{attributes}>{file.filename}</a>'


def _metadata(name, version, lines):
    return "".join(f"{line}\n" for line in ("Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *lines))


def _encoded(files):
    return {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}


def _record_hash(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()

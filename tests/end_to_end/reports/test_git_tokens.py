"""A made-up token in a repository's address reaches its server, and no process's arguments."""

import base64
import os
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from tests.command_line import FEW_RUNS, find, only_change
from tests.toys import LOSS

TOKEN = "madeup0a1b2c3d4e"


class GitServer(BaseHTTPRequestHandler):
    """While it answers, git and its helpers are running, so that is when it looks at them."""

    def do_GET(self):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                self.server.commands.append(" ".join(process.cmdline()))
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != f"Basic {base64.b64encode(self.server.login.encode()).decode()}":
            self.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="test"\r\n\r\n')
            return
        path, _, query = self.path.partition("?")
        request = {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query}
        request |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "GIT_HTTP_EXPORT_ALL": "1"}
        request |= {"GIT_PROJECT_ROOT": str(self.server.root), "GIT_PROTOCOL": self.headers.get("Git-Protocol", "")}
        answer = subprocess.check_output(["git", "http-backend"], input=sent, env=os.environ | request)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

    do_POST = do_GET


@pytest.fixture
def server(toy, own_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "gitconfig").write_text(f"[credential]\nhelper = store --file={tmp_path}/stored\n")
    with HTTPServer(("127.0.0.1", 0), GitServer) as server:
        server.root, server.commands, server.login = toy.path.parent, [], f"bob:{TOKEN}"
        server.address = f"127.0.0.1:{server.server_port}/toy"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def assert_found_unseen(toy, culprit, repo, server):
    answer = find(f"{toy.start}..{culprit}", "--repo", repo, *FEW_RUNS, *LOSS)
    assert only_change(answer)["revision"] == culprit
    assert any("remote-http" in command for command in server.commands)
    # Only Linux lets the tool change what `ps` shows of its own arguments.
    shown = [each for each in server.commands if sys.platform == "linux" or "-m trainbisect" not in each]
    assert [command for command in shown if TOKEN in command] == []
    files = (file for file in (server.root / "cache").rglob("*") if file.is_file() and not file.is_symlink())
    assert [file for file in files if TOKEN.encode() in file.read_bytes()] == []
    assert not (server.root / "stored").exists()


@pytest.mark.parametrize(("written", "sent"), [(f"bob:%27%24{TOKEN}", f"bob:'${TOKEN}"), (TOKEN, f"{TOKEN}:")])
def test_a_token_in_the_address_is_not_shown_by_ps_and_is_stored_nowhere(toy, server, written, sent):
    server.login = sent
    assert_found_unseen(toy, toy.value(2.5), f"http://{written}@{server.address}", server)


def test_nor_is_one_that_the_user_s_settings_add(toy, server, tmp_path):
    (tmp_path / "gitconfig").write_text(f'[url "http://bob:{TOKEN}@127.0.0.1"]\ninsteadOf = http://127.0.0.1\n')
    assert_found_unseen(toy, toy.value(2.5), f"http://{server.address}", server)


def test_nor_is_that_of_a_partial_clone_s_remote(toy, server, tmp_path):
    culprit, partial = toy.value(2.5), tmp_path / "partial"
    toy.git("config", "uploadpack.allowFilter", "true")
    toy.git("clone", "--filter=blob:none", "--no-checkout", toy.path.as_uri(), partial)
    toy.git("-C", partial, "remote", "set-url", "origin", f"http://bob:{TOKEN}@{server.address}")
    assert_found_unseen(toy, culprit, partial, server)

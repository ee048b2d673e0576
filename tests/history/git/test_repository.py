import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from trainbisect.base.errors import SetupError


def test_a_url_is_cloned_once_and_fetched_when_a_name_may_have_moved(repo, history_of, cache):
    url = repo.path.as_uri()
    first = repo.commit("First", {"a.py": ""})
    assert history_of(url).resolve("HEAD").id == first
    second = repo.commit("Second")
    assert history_of(url).resolve("main").id == second
    third = repo.commit("Third")
    repo.tag("v1.0")
    history = history_of(url)
    assert history.resolve("1.0").id == third
    assert history.source(history.resolve("origin/main")).packages == ("a",)
    assert len(list(cache.glob("repositories/*/HEAD"))) == 1


def test_hashes_and_tags_need_no_network(repo, history_of, tmp_path):
    commits, url = repo.filler(2), repo.path.as_uri()
    repo.tag("v1.0")
    history_of(url)
    repo.path.rename(tmp_path / "gone")
    assert len(history_of(url).between(commits[0][:9], "1.0")) == 2
    with pytest.raises(SetupError, match="cannot fetch"):
        history_of(url).resolve("main")


def test_a_pull_request_is_fetched_by_name(repo, history_of):
    repo.commit("First")
    proposed = repo.git("commit-tree", "-m", "Proposed", "-p", "main", "main^{tree}")
    repo.git("update-ref", "refs/pull/7/head", proposed)
    assert history_of(repo.path.as_uri()).between("main", "pull/7/head")[-1].id == proposed


def test_two_searches_can_clone_at_once(repo, history_of):
    commit = repo.commit("First")
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(lambda url: history_of(url).resolve("main").id, [repo.path.as_uri()] * 3)) == {commit}


def test_instead_of_is_honoured_and_credentials_reach_no_file(repo, history_of, git_config, cache, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    commit = repo.commit("First", {"a.py": ""})
    url = "https://user:s3cret@127.0.0.1/owner/name"
    git_config.write_text(f'[url "{repo.path.as_uri()}"]\ninsteadOf = {url}\n')
    history = history_of(url)
    history.source(history.resolve(commit))
    assert history.name == "https://127.0.0.1/owner/name"
    assert not [path for path in cache.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]


@pytest.mark.parametrize("user_info", ["", "s3cret@", "user:s3cret@"])
def test_a_server_that_wants_a_password_is_an_error_and_not_a_prompt(history_of, tmp_path, monkeypatch, user_info):
    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.end_headers()

    prompt = tmp_path / "prompt"
    prompt.write_text(f"#!/bin/sh\ntouch '{tmp_path}/asked'")
    prompt.chmod(0o755)
    monkeypatch.setenv("GIT_ASKPASS", str(prompt))
    with HTTPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        with pytest.raises(SetupError, match="cannot fetch") as caught:
            history_of(f"http://{user_info}127.0.0.1:{server.server_port}/name.git")
        server.shutdown()
    assert "s3cret" not in str(caught.value)
    assert not (tmp_path / "asked").exists()

"""A run writes nothing to the Hub, and goes on as if it had. The Hub here is a stand-in on loopback."""

import sys

import pytest

from tests.end_to_end.uploads.one_run import measure
from tests.end_to_end.uploads.stand_in import serving
from tests.repos import Repo, write_files

# Its requests go through requests, httpx and httpx2. The first and the last each upload with hf_xet in their own way.
RELEASES = ("0.32.4", "1.0.1", "2.8.0")

WRITES = """
import os, pathlib, tempfile
import huggingface_hub as hub

folder = pathlib.Path(tempfile.mkdtemp())
(folder / "weights.bin").write_bytes(bytes(100_000))
(folder / "README.md").write_text("---\\nlicense: mit\\n---\\n")
api, old = hub.HfApi(), "me/published"

new = api.create_repo("new", exist_ok=True).repo_id
assert (new, api.list_repo_files(new), api.file_exists(new, "README.md")) == ("me/new", [], False)
for name in (old, new):
    assert api.upload_folder(repo_id=name, folder_path=folder).commit_url.startswith(f"{api.endpoint}/{name}/commit/")
    assert api.upload_file(repo_id=name, path_or_fileobj=b"1", path_in_repo="a", create_pr=True).pr_revision
    hub.HfFileSystem().write_text(f"{name}/notes.txt", "30 steps")
hub.CommitScheduler(repo_id=old, folder_path=folder).trigger().result()
api.merge_pull_request(old, api.create_pull_request(old, "Retrain").num)
api.create_branch(old, branch="next")
api.create_tag(old, tag="v2")
api.update_repo_settings(old, private=False)
api.super_squash_history(old)
api.delete_file("README.md", old)
api.delete_branch(old, branch="next")
api.delete_repo(old)
if hasattr(api, "create_bucket"):
    api.batch_bucket_files(api.create_bucket("me/files").bucket_id, add=[(b"1", "a")], delete=["b"])

address = os.environ.pop("HF_ENDPOINT")
hub.HfApi(endpoint=address).delete_repo(old)

assert hub.InferenceClient(f"{address}/api/generate").text_generation("two and two") == "four"
assert "license: mit" in pathlib.Path(hub.hf_hub_download(old, "README.md")).read_text()
print("card_bytes =", api.get_paths_info(old, ["README.md"])[0].size)
"""
DELETE = "import os, requests\nrequests.delete(os.environ['HF_ENDPOINT'] + '/api/repos/delete').raise_for_status()\n"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with serving() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.address)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("HF_TOKEN", "hf_made_up")
        monkeypatch.delenv("HF_HUB_DISABLE_XET", raising=False)
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server


@pytest.mark.parametrize("release", RELEASES)
def test_no_write_is_sent_and_reads_still_are(hub, tmp_path, release):
    command = (*hub.confining(), "python", "{source}/push.py")
    metrics = measure(tmp_path, {"push.py": WRITES}, "--with", f"huggingface_hub=={release}", "--", *command)
    assert (metrics["card_bytes"], hub.writes) == (21, [])
    assert [each for each in hub.requests if "xet" in each] == []


def test_the_hubs_own_command_uploads_nothing(hub, tmp_path):
    script = "set -e\nhf upload me/published $TRAINBISECT_SOURCE/toy\necho loss = 2.5\n"
    command = (*hub.confining(), "HF_HUB_DISABLE_UPDATE_CHECK=1", "sh", "{source}/push.sh")
    metrics = measure(tmp_path, {"push.sh": script}, "--with", f"huggingface_hub=={RELEASES[-1]}", "--", *command)
    assert (metrics["loss"], hub.writes) == (2.5, [])


@pytest.mark.parametrize(("flags", "sent"), [([], []), (["--allow-trackers"], ["DELETE /api/repos/delete"])])
def test_a_scripts_own_request_is_stopped_unless_allowed(hub, tmp_path, flags, sent):
    files = {"delete.py": DELETE + "print('loss = 2.5')"}
    metrics = measure(
        tmp_path, files, "--python", sys.executable, *flags, "--", *hub.confining(), "python", "{source}/delete.py"
    )
    assert (metrics["loss"], hub.writes) == (2.5, sent)


@pytest.mark.parametrize(
    ("flags", "sent", "online"), [([], [], 0), (["--allow-trackers"], ["DELETE /api/repos/delete"], 1)]
)
def test_a_benchmark_of_an_asv_suite_is_guarded_too(hub, tmp_path, monkeypatch, flags, sent, online):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    suite = f"import toy\n{DELETE}def track_online():\n    return os.environ['WANDB_MODE'] == 'online'\n"
    files = {"asv.conf.json": '{"project": "toy"}', "benchmarks/__init__.py": "", "benchmarks/push.py": suite}
    metrics = measure(tmp_path, files, "--python", sys.executable, *flags, "--asv", "track_online")
    assert (metrics["online"], hub.writes) == (online, sent)


def test_a_post_to_another_service_is_sent(hub, tmp_path):
    with serving() as other:
        script = f"import requests\nprint('status =', requests.post('{other.address}/api/models/a/b').status_code)"
        command = (*hub.confining(), "python", "{source}/ask.py")
        metrics = measure(tmp_path, {"ask.py": script}, "--python", sys.executable, "--", *command)
    assert (metrics["status"], other.writes) == (404, ["POST /api/models/a/b"])


PUSHES = """set -e
cd $TRAINBISECT_TMP
git init -q --bare backup
git clone -q $1 clone
cd clone
git remote add hub $(echo $HF_ENDPOINT | sed s,//,//user:token@,)/me/published
git push --set-upstream hub main
git push hub --force main main:other
git push ../backup main
echo branches = $(git -C ../backup branch | wc -l)
"""


def test_git_pushes_only_to_folders(hub, tmp_path):
    model = Repo(write_files(tmp_path / "model", {"weights.bin": "30 steps"}))
    model.commit("Train")
    command = (*hub.confining(), "sh", "{source}/push.sh", model)
    metrics = measure(tmp_path, {"push.sh": PUSHES}, "--python", sys.executable, "--", *command)
    assert (metrics["branches"], hub.requests) == (1, [])

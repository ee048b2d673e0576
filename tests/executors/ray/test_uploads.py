import pytest

from tests.repos import write_files
from trainbisect.base.errors import SetupError
from trainbisect.executors.ray import uploads
from trainbisect.workloads.command.command import Command


def sent(tmp_path, *argv):
    command = Command(argv, tmp_path / "desk")
    files, archive = uploads.user_files(command, command.folder)
    root = uploads.unpack(archive, tmp_path / "node")
    there = uploads.below(root, tmp_path)
    names = {str(path.relative_to(there)) for path in root.rglob("*") if path.is_file()}
    return names, files.workload_in(root, command), there


@pytest.fixture(autouse=True)
def _files(tmp_path):
    names = "train.py run.sh lib/__init__.py lib/model.py config.json data/a.txt data/.key .env notes.txt ../other/x.py"
    write_files(tmp_path / "desk", dict.fromkeys(names.split(), "text"))


def test_what_is_named_and_the_code_beside_it_is_sent_and_nothing_else(tmp_path):
    names, _, _ = sent(tmp_path, "python", "train.py", "--config=config.json", "--data", "data", ".")
    expected = "train.py run.sh lib/__init__.py lib/model.py config.json data/a.txt"
    assert names == {f"desk/{name}" for name in expected.split()}


def test_absolute_and_upward_paths_lead_to_the_copies(tmp_path):
    config = tmp_path / "desk/config.json"
    _, command, there = sent(tmp_path, "python", "../other/x.py", f"--config={config}", f"cat {config} | wc", "/bin/sh")
    copy = there / "desk/config.json"
    assert command.argv[2:] == (f"--config={copy}", f"cat {copy} | wc", "/bin/sh")
    assert (command.folder / command.argv[1]).is_file()


def test_more_files_and_variables_are_sent_on_request(tmp_path, monkeypatch):
    assert uploads.sent_variables() == {}
    monkeypatch.setenv(uploads.SEND_FILES, "*.txt")
    monkeypatch.setenv(uploads.SEND_VARIABLES, "BATCH")
    with pytest.raises(SetupError, match="BATCH, which is not set"):
        uploads.sent_variables()
    monkeypatch.setenv("BATCH", "8")
    assert uploads.sent_variables() == {"BATCH": "8"}
    assert "desk/notes.txt" in sent(tmp_path, "python", "train.py")[0]


def test_too_much_is_refused_with_the_largest_file(tmp_path):
    with (tmp_path / "desk/data/big").open("wb") as file:
        file.truncate(uploads.MOST_BYTES + 1)
    with pytest.raises(SetupError, match="data/big"):
        sent(tmp_path, "python", "train.py", "data")

import pytest

from tests.repos import write_files
from trainbisect.base.errors import SetupError
from trainbisect.commands.repro.folder import replace_contents


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".written.json")
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@pytest.fixture
def written(tmp_path):
    replace_contents(tmp_path / "repro", write_files(tmp_path / "first", {"REPORT.md": "1", "files/a/b.py": "1"}))
    write_files(tmp_path / "second", {"REPORT.md": "2", "files/a": "2"})
    return tmp_path / "repro"


def test_earlier_output_is_replaced(written, tmp_path):
    replace_contents(written, tmp_path / "second")
    assert contents(written) == {"REPORT.md": "2", "files/a": "2"}


@pytest.mark.parametrize("name", ["REPORT.md", "files/notes.txt", ".written.json"])
def test_nothing_is_touched_once_the_user_has_edited_or_added_a_file(written, tmp_path, name):
    before = contents(write_files(written, {name: "mine"}))
    with pytest.raises(SetupError, match=name):
        replace_contents(written, tmp_path / "second")
    assert contents(written) == before


def test_a_link_in_place_of_a_folder_is_not_followed(written, tmp_path):
    (written / "files").rename(tmp_path / "kept")
    (written / "files").symlink_to(tmp_path / "kept")
    with pytest.raises(SetupError, match="files"):
        replace_contents(written, tmp_path / "second")
    assert contents(tmp_path / "kept") == {"a/b.py": "1"}

from datetime import datetime, timezone

from trainbisect.report.markdown import shareable, shareable_command, workload_text
from trainbisect.values.revision import Revision

RELEASE = Revision("1.0", datetime.now(timezone.utc), is_commit=False)


def test_a_message_names_no_index_and_no_folder_even_with_spaces(tmp_path, monkeypatch):
    (desk := tmp_path / "my desk").mkdir()
    monkeypatch.chdir(desk)
    message = f"https://packages.example/simple is down, see https://github.com/a/b/issues/1. No file {desk}/a.txt"
    assert shareable(message) == "(a web address) is down, see https://github.com/a/b/issues/1. No file a.txt"


def test_only_the_tools_own_flags_are_taken_out_of_a_command():
    own = "python /home/me/train.py --python 3 --index-url x"
    command = f"trainbisect find 1..2 --index-url https://packages.example/simple -- {own}"
    assert workload_text(own) == "python train.py --python 3 --index-url x"
    assert shareable_command(command, (), RELEASE) == f"trainbisect find 1..2 -- {workload_text(own)}"

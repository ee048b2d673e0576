from dataclasses import replace

import pytest

from tests.results import commit
from trainbisect.report.for_others import portable_command, title_parts, with_links, without_local_paths
from trainbisect.values.measurement import Environment

HOME = "https://github.com/owner/project"
RUNS = [Environment("", "3.11", {"torch": "2.1.0+cpu", "numpy": numpy, "idna": "3"}) for numpy in ("1.26", "2.0")]


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("--python env/bin/python --bench sft", "--with torch==2.1.0 --bench sft"),
        ("--python /opt/env/bin/python --with 'torch<3'", "--with 'torch<3'"),
        ("--repo ../clone --bench sft", f"--repo {HOME} --bench sft"),
        ("--repo git@example.test:a/b.git", "--repo git@example.test:a/b.git"),
        ("--repo . -- /opt/env/bin/python '/home/a b/train.py'", "--repo . -- python train.py"),
        ("-- run --python x --data=/home/ann/rows.txt", "-- run --python x --data=rows.txt"),
        ("--pattern '/a/(?P<b>.)' -- run {tmp}/a/b /dev/null", "--pattern '/a/(?P<b>.)' -- run {tmp}/a/b /dev/null"),
    ],
)
def test_a_command_names_nothing_that_only_its_author_has(stored, shown):
    assert portable_command(f"trainbisect find a..b {stored}", RUNS, HOME) == f"trainbisect find a..b {shown}"


def test_a_clone_with_no_known_address_is_the_current_folder():
    assert portable_command("trainbisect find a..b --repo /home/ann/x") == "trainbisect find a..b --repo ."


def test_a_message_keeps_the_names_of_its_files_and_its_addresses():
    message = f"""File "/opt/e/lib/site-packages/torch/nn.py": no '/home/ann/a.txt', 3 MB/s, see {HOME}/pull/1"""
    assert without_local_paths(message) == f"""File "torch/nn.py": no 'a.txt', 3 MB/s, see {HOME}/pull/1"""


def test_only_the_pull_requests_own_number_is_a_link():
    revision = with_links(replace(commit(1), url=None, subject="Undo #12 (#123)"), f"{HOME}.git")
    assert revision.url == f"{HOME}/commit/{revision.id}"
    assert title_parts(revision) == [("Undo #12 (", None), ("#123", f"{HOME}/pull/123"), (")", None)]
    assert title_parts(replace(commit(1), url=None, subject="Mend (#1)")) == [("Mend (#1)", None)]

import pytest

from trainbisect.diagnose.hunks.comments import changes_only_comments
from trainbisect.diagnose.hunks.diff import Content, hunks_of


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("a.py", "# one\nx = 1\n", "# two\n\nx = 1  # why\n", True),
        ("a.yaml", "lr: 1\n", "# the rate\nlr: 1\n", True),
        ("a.py", "x = 1  # one\n", "x = 2  # two\n", False),
        ("a.py", "x = 'a#1'\n", "x = 'a#2'\n", False),
        ("a.py", "x = '''\n# one\n'''\n", "x = '''\n# two\n'''\n", False),
        ("a.py", "if a:\n    b\n    c\n", "if a:\n    b\nc\n", False),
        ("a.py", "#!/bin/python2\n", "#!/bin/python3\n", False),
        ("a.py", "def broken(\n# one\n", "def broken(\n# two\n", False),
        ("merges.txt", "# a\n", "# b\n", False),
    ],
)
def test_only_what_no_program_reads_is_a_comment(path, old, new, expected):
    (hunk,) = hunks_of(path, Content(old.encode()), Content(new.encode()))
    assert changes_only_comments(hunk) is expected

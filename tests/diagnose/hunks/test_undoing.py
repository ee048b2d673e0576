import base64
import re
import shutil
import subprocess
import tempfile
import zlib
from datetime import datetime, timezone
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.repos import write_files
from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import patch_has_secrets, secrets_of
from trainbisect.diagnose.hunks.diff import fingerprints
from trainbisect.diagnose.hunks.patch import hunk_text, reported
from trainbisect.diagnose.hunks.undoing import CulpritDiff
from trainbisect.values.revision import Project, Revision, Source

OLD, NEW = (Revision(name, datetime(2024, 1, 1, tzinfo=timezone.utc)) for name in ("old", "new"))
GAP = "".join(f"# {number}\n" for number in range(8))


class Folders:
    """Two revisions that take turns in one folder, as in the real histories."""

    def __init__(self, root, old, new):
        self.root = Path(root)
        for name, files in (("old", old), ("new", new)):
            (self.root / name).mkdir()
            write_files(self.root / name, files)

    def source(self, revision, into="tree"):
        shutil.rmtree(self.root / into, ignore_errors=True)
        tree = shutil.copytree(self.root / revision.id, self.root / into, symlinks=True)
        return Source(tree, (tree,), (), Project(None))

    def hunks(self):
        return CulpritDiff(self, OLD, NEW)

    def assert_patch_gives_what_runs(self, hunks, pieces, command=("git", "apply")):
        patched = self.source(NEW, "patched").tree
        done = subprocess.run(command, cwd=patched, input=hunks.patch(pieces).encode(), capture_output=True)
        assert done.returncode == 0, done.stderr + done.stdout
        assert fingerprints(patched) == fingerprints(hunks.without(pieces).check_out(self.source).tree)


lines = st.lists(st.sampled_from(["a\n", "b\r\n", "\n", "é\x0c\r-\n", "-- x\n", GAP]), max_size=8).map("".join)
texts = st.builds(str.__add__, lines, st.sampled_from(["", "end"]))
names = st.sampled_from(["a.py", "deep/er/b.py", 'odd "name" ü.txt'])


@given(st.data(), st.booleans())
def test_the_patch_makes_exactly_the_tree_that_ran(data, binary):
    trees = st.dictionaries(names, texts | st.binary(max_size=80) if binary else texts)
    with tempfile.TemporaryDirectory() as root:
        folders = Folders(root, data.draw(trees), data.draw(trees))
        hunks = folders.hunks()
        assert fingerprints(hunks.without(hunks.hunks).check_out(folders.source).tree) == fingerprints(
            folders.root / "old"
        )
        if pieces := [piece for piece in hunks.hunks if data.draw(st.booleans())]:
            folders.assert_patch_gives_what_runs(hunks, pieces)
            if not binary:
                folders.assert_patch_gives_what_runs(hunks, pieces, ("patch", "-p1", "--batch"))


KEY = "madeup0a1b2c3d4e5f6a7b8c9d"
BODY = "MadeUp1MadeUp2MadeUp3" * 3
SECRET_LINES = [
    f"wandb_api_key: {KEY}\n",
    'db_password = "madeup sesame"\r\n',
    f'API_KEY = (\n    "{KEY}"\n)\n',
    f"-----BEGIN PRIVATE KEY-----\n{BODY}\n{BODY[::-1]}\n{BODY[1:]}\n{BODY[2:]}\n-----END PRIVATE KEY-----\n",
    f'fit(lr=RATE, hub_token="{KEY}")\n',
]


def unpacked(patch):
    """With the content of its binary parts."""
    parts = re.findall(r"(?m)^(?:literal|delta) \d+\n((?:.+\n)+)", patch)
    packed = (b"".join(base64.b85decode(line[1:]) for line in part.split()) for part in parts)
    return patch + "".join(zlib.decompress(each).decode(errors="replace") for each in packed)


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.sampled_from([*SECRET_LINES, "lr = RATE\n", "x = 1\n", GAP]), min_size=1, max_size=6), st.data())
def test_a_hunk_and_its_patch_hold_no_secret_and_the_patch_applies(parts, data):
    name, text = data.draw(st.sampled_from(["config.yaml", "train.py"])), "".join(parts)
    old = data.draw(st.sampled_from([{}, {name: text.replace("RATE", "1")}]))
    with tempfile.TemporaryDirectory() as root, secrets_of([]):
        folders = Folders(root, old, {name: text.replace("RATE", "2")})
        hunks = folders.hunks()
        if pieces := hunks.hunks:
            assert not re.search("(?i)madeup|pUedaM", unpacked(hunks.patch(pieces)) + repr(list(map(reported, pieces))))
            assert not patch_has_secrets(hunks.patch(pieces))
            folders.assert_patch_gives_what_runs(hunks, pieces)


def test_a_patch_stays_text_where_less_context_leaves_the_secret_out(tmp_path):
    old, new = ({"config.yaml": f"lr: {rate}\nsteps: 3\npassword: madeup\n"} for rate in (1, 2))
    folders = Folders(tmp_path, old, new)
    hunks = folders.hunks()
    assert hunks.patch(hunks.hunks).endswith("@@ -1,2 +1,2 @@\n-lr: 2\n+lr: 1\n steps: 3\n")
    folders.assert_patch_gives_what_runs(hunks, hunks.hunks, ("patch", "-p1", "--batch"))


def test_links_modes_and_a_folder_in_place_of_a_file_are_undone(tmp_path):
    folders = Folders(tmp_path, {"run": "x\n", "thing": "1\n", "alias": "2\n"}, {"run": "x\n", "thing/part": "1\n"})
    (tmp_path / "new" / "run").chmod(0o755)
    (tmp_path / "new" / "alias").symlink_to("run")
    hunks = folders.hunks()
    assert fingerprints(hunks.without(hunks.hunks).check_out(folders.source).tree) == fingerprints(tmp_path / "old")
    folders.assert_patch_gives_what_runs(hunks, hunks.hunks)


def test_nothing_is_written_through_a_link(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    folders = Folders(tmp_path, {"data/file": "1\n"}, {})
    (tmp_path / "new" / "data").symlink_to(outside)
    hunks = folders.hunks()
    with pytest.raises(SetupError, match="cannot be undone alone"):
        hunks.without([piece for piece in hunks.hunks if piece.path == "data/file"]).check_out(folders.source)
    assert not list(outside.iterdir())


def test_a_hunk_is_shown_as_it_was_made_with_the_culprits_line_number(tmp_path):
    hunks = Folders(tmp_path, {"a.py": f"{GAP}x = 1\n"}, {"a.py": f"import os\n{GAP}x = 2\n"}).hunks()
    assert [piece.line for piece in hunks.hunks] == [1, 10]
    assert hunk_text(hunks.hunks[1]) == "@@ -6,4 +7,4 @@\n # 5\n # 6\n # 7\n-x = 1\n+x = 2\n"


def test_a_revision_is_named_by_its_content_alone(tmp_path):
    folders = Folders(tmp_path, {"a": "1\n", "b": "1\n"}, {"a": "2\n", "b": "2\n"})
    first, second = folders.hunks(), folders.hunks()
    assert first.without(first.hunks).id == second.without(second.hunks[::-1]).id
    assert len({first.without(pieces).id for pieces in (first.hunks, first.hunks[:1], first.hunks[1:], [])}) == 4

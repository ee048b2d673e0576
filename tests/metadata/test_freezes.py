import pytest

from trainbisect.base.errors import SetupError
from trainbisect.metadata.freezes import parse_freeze, read_freeze

PINS = {"huggingface-hub": "0.26.2", "torch": "2.5.1+cu121"}
PLAIN = "huggingface_hub==0.26.2\ntorch==2.5.1+cu121\n"


@pytest.mark.parametrize(
    "data",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        PLAIN.encode("utf-16-be"),
        PLAIN.replace("\n", "\r").encode("utf-8-sig"),
        b"# caf\xe9\n\n  HuggingFace.Hub == 0.26.2  # by hand\ntorch[cuda]===2.5.1+cu121",
        b"huggingface-hub==0.26.2 \\\n  --hash=sha256:00 \\\n  --hash=sha256:11\ntorch==2.5.1+cu121\n",
        b"Package         Version\n--------------- -------\nhuggingface-hub 0.26.2\ntorch           2.5.1+cu121\n",
        PLAIN.encode() * 2 + b'pywin32==306 ; sys_platform == "win32"\n',
    ],
)
def test_a_freeze_is_read_as_people_save_it(tmp_path, data):
    (tmp_path / "freeze").write_bytes(data)
    freeze = read_freeze(tmp_path / "freeze")
    assert (freeze.pins, freeze.unusable) == (PINS, ())


def test_pips_packages_are_read_from_conda_list_and_the_others_are_named():
    freeze = parse_freeze("# Name Version Build Channel\npeft 0.14.0 pypi_0 pypi\nzlib 1.2.13 h5eee18b_1\n", "old.txt")
    assert (freeze.pins, [line.package for line in freeze.unusable]) == ({"peft": "0.14.0"}, ["zlib"])


def test_no_credential_in_a_line_is_shown():
    lines = ["a @ https://me:hunter2@example.com/a.whl", "b @ https://example.com/b.whl?x=1&token=hunter2"]
    shown = [line.shown for line in parse_freeze(PLAIN + "\n".join(lines), "old.txt").unusable]
    assert shown == ["a @ https://example.com/a.whl", "b @ https://example.com/b.whl?x=1&token=***"]


def test_every_line_that_cannot_be_used_is_named():
    lines = [
        "-e git+https://example.com/trl.git@abc#egg=trl",
        "# Editable install with no version control (my_lib==0.1)",
        "-e /home/me/my-lib",
        "numpy @ file:///croot/numpy_1/work",
        "--extra-index-url https://example.com/simple",
        "peft>=0.10",
        "scipy=1.11.4=py310_0",
    ]
    freeze = parse_freeze(PLAIN + "\n".join(lines), "old.txt")
    assert freeze.pins == PINS
    named = [(line.number, line.package) for line in freeze.unusable]
    assert named == [(3, "trl"), (5, "my-lib"), (6, "numpy"), (7, None), (8, "peft"), (9, "scipy")]


@pytest.mark.parametrize(("text", "cause"), [("", "pins no package"), ("a==1\nA==2", "pins a twice.*line 2")])
def test_a_file_that_describes_no_one_environment_is_refused(text, cause):
    with pytest.raises(SetupError, match=cause):
        parse_freeze(text, "old.txt")

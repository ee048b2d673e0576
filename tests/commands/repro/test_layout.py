from pathlib import Path

from trainbisect.commands.repro.layout import Layout


def test_no_word_of_a_command_keeps_a_local_path(tmp_path):
    start, far = tmp_path / "a/b/c/my desk", tmp_path / "data"
    layout = Layout(start, [start.parent / "train.py", far / "x.txt"], [], tmp_path / "venv/bin")
    expected = {
        f"{tmp_path}/venv/bin/torchrun": "torchrun",
        f"{start.parent}/train.py": "../train.py",
        f"--data={far}/x.txt": "--data=../outside/1/x.txt",
        f"cat '{start}/a' >{far}/y 2>/dev/null": "cat '../my desk/a' >../outside/1/y 2>/dev/null",
    }
    unchanged = ("/bin/sh", "{tmp}/out", "org/model", "https://example.com/a/b", "/api/v1")
    assert {word: layout.moved(word) for word in expected} == expected
    assert tuple(map(layout.moved, unchanged)) == unchanged
    assert Path.home().name not in layout.place(Path.home() / "x.txt")

"""A warm run has its libraries before the probe starts, and is guarded all the same."""

import re

from tests.command_line import FEW_RUNS, trainbisect
from tests.indexes import serve_index, wheel

LIBRARIES = {
    "torch/__init__.py": "import random\ndefault_generator = random.Random()\n",
    "torch/distributed.py": '''
import socket
class TCPStore:
    def __init__(self, host_name, port, world_size, is_master, master_listen_fd=None):
        """From torch 2.1, this names master_listen_fd."""
        self.listens_on = master_listen_fd and socket.socket(fileno=master_listen_fd).getsockname()[0]
''',
    "wandb.py": "def init(project=None, mode=None):\n    return mode\n",
    "framework.py": "import tempfile\nfrom wandb import init\ntempfile.gettempdir()\n",
}
TRAIN = """
import os, tempfile, framework, torch.distributed, toy
assert torch.distributed.TCPStore("localhost", 0, 1, True).listens_on == "127.0.0.1"
assert framework.init("mine", "online") == "disabled"
assert tempfile.gettempdir() == os.environ["TMPDIR"]
print("loss =", toy.VALUE)
"""


def test_a_warm_run_keeps_its_store_on_loopback_and_its_tracker_off(toy, tmp_path):
    (tmp_path / "guarded.py").write_text(TRAIN)
    commits = [
        toy.commit("Change", {"toy/__init__.py": f"VALUE = {1 + (index > 5)}  # {index}"}) for index in range(10)
    ]
    with serve_index(wheel("framework", "1.0", LIBRARIES)) as index:
        options = ("--repo", toy.path, "--index-url", index.url, "--with", "framework", "--metric", "loss", *FEW_RUNS)
        search = ("find", f"{commits[0]}..{commits[-1]}", "--no-explain", *options)
        done = trainbisect(*search, "--", "python", "guarded.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    warm = set(re.findall(r"loss = (\d)  \([\d.]+ s, (\w+)\)", done.stderr))
    assert warm == {(loss, how) for loss in "12" for how in ("forked", "preloaded")}

import ipaddress
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.end_to_end.users_scripts.toys import measure_once
from tests.end_to_end.users_scripts.training import ACCELERATE, RELEASE, TORCHRUN, TRAIN
from tests.planted import TRAINER, plant, release_repo
from tests.repos import write_files

pytestmark = [pytest.mark.torch, pytest.mark.usefixtures("writable")]

WAITING = """
import os, pathlib, sys, time, torch.distributed
torch.distributed.init_process_group("gloo")
pathlib.Path(sys.argv[1], str(os.getpid())).touch()
time.sleep(3600)
"""


@pytest.mark.parametrize(
    ("launcher", "timeout"),
    [
        (TORCHRUN, None),
        pytest.param(ACCELERATE, None, marks=pytest.mark.slow),
        pytest.param(TORCHRUN, 30, marks=pytest.mark.slow),
    ],
)
def test_ranks_meet_on_loopback_and_none_outlives_ctrl_c_or_a_timeout(project, tmp_path, launcher, timeout):
    write_files(project, {"wait.py": WAITING})
    (pids := tmp_path / "pids").mkdir()
    options = ["--timeout", str(timeout or 300)]  # ranks that never meet must not hang the test
    search = [sys.executable, "-m", "trainbisect", "find", f"4.46.2..{RELEASE}", *options]
    # A shell's background jobs ignore Ctrl-C, and so would this child of one.
    listening = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*search, "--", *launcher, "wait.py", pids], **listening) as tool:
        try:
            while len(list(pids.iterdir())) < 2:
                assert tool.poll() is None
                time.sleep(0.1)
            ranks = [psutil.Process(int(path.name)) for path in pids.iterdir()]
            sockets = [each for process in (*ranks, ranks[0].parent()) for each in process.net_connections()]
            addresses = {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == psutil.CONN_LISTEN}
            if timeout:
                assert psutil.wait_procs(ranks, timeout * 2)[1] == []
        finally:
            tool.send_signal(signal.SIGINT)
    assert tool.returncode == 130
    assert {ipaddress.ip_address(address).is_loopback for address in addresses} == {True}
    assert psutil.wait_procs(ranks, 30)[1] == []


@pytest.mark.slow
@pytest.mark.parametrize("launcher", [TORCHRUN, ACCELERATE], ids=["torchrun", "accelerate"])
def test_a_planted_slowdown_is_found_through_a_launcher(find, tmp_path, launcher):
    repo = release_repo(tmp_path / "repo", RELEASE)
    good = repo.head
    repo.filler(1)
    old = "        model.train()\n        if hasattr(self.optimizer, "
    culprit = plant(repo, "Wait in every step", TRAINER, old, f"        time.sleep(0.1)\n{old}")
    repo.filler(1)
    options = ("--repo", repo, "--metric", "samples_per_second", "--stop-after-steps", 12)
    finished = find(f"{good}..main", *options, "--", *launcher, "train.py", "{tmp}", files={"train.py": TRAIN})
    assert finished.culprits == [culprit]
    assert "Imports were checked in each of the 2 ranks." in finished.report["notes"]


@pytest.mark.parametrize(
    ("ending", "signature"),
    [("os.abort()", "crashed with SIGABRT"), ("os._exit(7)", "exit status 7"), ("{}['a']", "KeyError: 'a'")],
)
def test_a_rank_fails_with_its_own_error_and_not_the_launchers(project, ending, signature):
    write_files(project, {"fail.py": f"import os\nif os.environ['RANK'] == '1':\n    {ending}\n"})
    with pytest.raises(AssertionError) as failed:
        measure_once(RELEASE, *TORCHRUN, "fail.py")
    assert str(failed.value).startswith(signature)

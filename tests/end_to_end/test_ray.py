"""--ray, on a real cluster of two nodes on loopback, each with its own cache."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil
import pytest

from tests.command_line import PROGRAM, assert_refused, find, is_running, only_change, trainbisect, wait_until
from tests.toys import LOSS
from trainbisect.executors.ray.node import loopback_node, own_token
from trainbisect.runner.devices import held_to, visible_cores
from trainbisect.store.journal import Journal

pytest.importorskip("ray")

RATE = ("--metric", "samples_per_second", "--", "python", "bench.py")
# The throughput is printed, not timed, so that a busy machine cannot change the verdict. A second file must come along.
BENCH = """
import json, os, random, sys, time, toy
from settings import BASE
folder = os.environ.get('NODE_FOLDER')
if folder:
    count = len(os.listdir(folder + '/runs'))
    json.dump(dict(os.environ, cwd=os.getcwd(), python=sys.executable), open(f'{folder}/runs/{os.getpid()}', 'w'))
    if count == int(os.environ.get('HANG_AT', -1)) or 'hang' in sys.argv:
        os.mkdir(f'{folder}/hanging-{os.getpid()}')
        time.sleep(300)
    BASE *= 1 + random.Random(count).uniform(-0.005, 0.005)
speed = float(os.environ.get('NODE_SPEED', 1))
print('samples_per_second =', BASE * speed / toy.VALUE)
print('loss =', toy.VALUE + (1 - speed) / 100)
"""


@dataclass
class Node:
    address: str
    folder: Path

    @property
    def runs(self):
        return [json.loads(path.read_text() or "{}") for path in (self.folder / "runs").iterdir()]

    @property
    def hanging(self):
        return [int(path.name.partition("-")[2]) for path in self.folder.glob("hanging-*")]


@contextmanager
def node(folder, token, core, head="", **variables):
    (folder / "runs").mkdir()
    own = {"TRAINBISECT_CACHE": str(folder / "cache"), "NODE_FOLDER": str(folder), "CUDA_VISIBLE_DEVICES": ""}
    own["TRAINBISECT_ALLOW_WRITE"] = str(folder)
    with ExitStack() as stack:
        with held_to([visible_cores()[core]]):
            started = stack.enter_context(loopback_node(token | own | variables, head))
        yield Node(started.address, folder)


@pytest.fixture(scope="module")
def token():
    return own_token()


@pytest.fixture(scope="module")
def head(tmp_path_factory, token):
    with node(tmp_path_factory.mktemp("head"), token, 0, TRAINBISECT_MACHINE="node-b") as started:
        yield started


@pytest.fixture(scope="module")
def slow(tmp_path_factory, token, head):
    folder = tmp_path_factory.mktemp("slow")
    with node(folder, token, -1, head.address, TRAINBISECT_MACHINE="node-c", NODE_SPEED="0.7") as started:
        yield started


@pytest.fixture
def bench(desk, token, monkeypatch):
    (desk / "bench.py").write_text(BENCH)
    (desk / "settings.py").write_text("BASE = 1000.123456\n")
    for name, value in token.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def cluster(head, slow, bench):
    for run in [*(head.folder / "runs").iterdir(), *(slow.folder / "runs").iterdir()]:
        run.unlink()
    return ("--ray", head.address)


@pytest.mark.slow
def test_a_node_killed_in_the_middle_changes_nothing(toy, head, bench, token, tmp_path_factory):
    culprit = toy.step(1.25, before=40, after=20)
    with ExitStack() as doomed:
        # By its name it is the lead, which would have made the confirmation.
        options = {"TRAINBISECT_MACHINE": "node-a", "NODE_SPEED": "0.7", "HANG_AT": "4"}
        lead = doomed.enter_context(node(tmp_path_factory.mktemp("doomed"), token, -1, head.address, **options))
        command = [*PROGRAM, "find", "--json", *map(str, toy.range), "--ray", head.address, *RATE]
        tool = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        wait_until(lambda: lead.hanging or tool.poll() is not None, 200)
    output, progress = tool.communicate(timeout=300)
    assert tool.returncode == 0, progress
    assert only_change(json.loads(output))["revision"] == culprit
    assert "node-a was lost" in progress
    (path,) = Path(os.environ["TRAINBISECT_JOURNAL"]).glob("*.jsonl")
    assert {run.failure for _, run in Journal(path.parent, path.stem).read()} == {None}
    wait_until(lambda: not is_running(*lead.hanging))


@pytest.mark.slow
def test_with_one_node_30_percent_slower_it_names_what_a_local_search_does(toy, desk, cluster, head, slow):
    culprit = toy.step(1.25, before=40, after=20)
    answer = find(*toy.range, *cluster, *RATE, variables={"HF_TOKEN": "not-for-the-cluster"})
    change = only_change(answer)
    assert change["revision"] == only_change(find(*toy.range, *RATE))["revision"] == culprit
    assert change["after"] / change["before"] == pytest.approx(0.8, rel=0.02)
    for name, each in (("node-b", head), ("node-c", slow)):
        assert any(note.startswith(f"Ran on {name}") for note in answer["notes"])
        assert each.runs
        for run in each.runs:
            assert Path(run["python"]).is_relative_to(each.folder / "cache")
            assert run["cwd"] != str(desk)
            assert "HF_TOKEN" not in run
    assert find(*toy.range, *cluster, *RATE, variables={"HF_TOKEN": "not-for-the-cluster"})["reused"] > 0


def test_with_no_regression_a_slower_node_blames_nobody(toy, cluster, slow):
    toy.filler(30)
    assert find(*toy.range, *cluster, *RATE, status=1)["changes"] == []
    assert slow.runs


def test_a_node_that_gives_other_digits_is_left_out(toy, cluster):
    culprit = toy.step()
    done = trainbisect("find", "--json", *toy.range, *cluster, *LOSS)
    change = only_change(json.loads(done.stdout))
    assert (change["revision"], change["before"], change["after"]) == (culprit, 1, 2.5)
    assert "node-c gives other values than node-b" in done.stderr


def test_compare_stays_on_one_host(toy, cluster, slow):
    toy.filler(1)
    done = trainbisect("compare", toy.start, "main", "--repo", toy, *cluster, *RATE)
    assert done.returncode == 0, done.stderr
    assert not slow.runs


def test_run_stores_each_node_as_a_machine_of_its_own(toy, desk, cluster):
    commits = [toy.start, *toy.filler(3)]
    (desk / "trainbisect.toml").write_text('[benchmarks.fit]\ncommand = "python bench.py"\n')
    done = trainbisect("run", *toy.range, *cluster, "--bench", "fit")
    assert done.returncode == 0, done.stderr
    files = [path for commit in commits for path in (desk / "results").glob(f"*/{commit[:8]}-*.json")]
    assert len(files) == len(commits)
    for path in files:
        (rates,) = json.loads(path.read_text())["results"]["fit.Fit.track_samples_per_second"][:1]
        expected = {"node-b": 1000, "node-c": 700}[path.parent.name]
        assert pytest.approx(expected, rel=0.01) in rates
    assert {path.parent.name for path in files} == {"node-b", "node-c"}


def test_an_interrupt_ends_the_run_on_its_node(toy, cluster, head):
    toy.step()
    with subprocess.Popen([*PROGRAM, "find", *map(str, toy.range), *cluster, *RATE, "hang"]) as tool:
        wait_until(lambda: head.hanging, 200)
        tool.send_signal(signal.SIGINT)
        assert tool.wait(60) == 130
    wait_until(lambda: not is_running(*head.hanging))


def test_a_local_cluster_listens_on_loopback_only_and_is_gone_afterwards(toy, desk):
    culprit = toy.step(before=2, after=2)
    command = [*PROGRAM, "find", "--json", *map(str, toy.range), "--ray", "local", "--python", sys.executable, *LOSS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tool:
        assert "1 worker on" in tool.stderr.readline()
        family = [psutil.Process(tool.pid), *psutil.Process(tool.pid).children(recursive=True)]
        sockets = [each for each in psutil.net_connections() if each.pid in {process.pid for process in family}]
        output, progress = tool.communicate(timeout=300)
    assert only_change(json.loads(output))["revision"] == culprit, progress
    addresses = {address.ip for each in sockets for address in (each.laddr, each.raddr) if address}
    assert {address.removeprefix("::ffff:") for address in addresses} <= {"127.0.0.1", "::1"}
    assert addresses
    wait_until(lambda: not any(is_running(process.pid) for process in family))


def test_an_address_where_nothing_listens_is_refused(toy):
    toy.step()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert_refused(trainbisect("find", *toy.range, "--ray", address, *LOSS), f"no Ray cluster answers at {address}")
    assert_refused(trainbisect("find", *toy.range, "--ray", "cluster", *LOSS), "HOST:PORT")


def test_the_port_of_a_web_server_is_refused(toy):
    toy.step()
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        done = trainbisect("find", *toy.range, "--ray", f"127.0.0.1:{server.server_port}", *LOSS)
    assert_refused(done, "something else than Ray")


def test_a_wrong_token_is_refused(toy, head, bench):
    toy.step()
    wrong = own_token() | {"RAY_AUTH_TOKEN": "0" * 64}
    done = trainbisect("find", *toy.range, "--ray", head.address, *LOSS, variables=wrong)
    assert_refused(done, "cannot join", "RAY_AUTH_TOKEN")


def test_without_ray_the_error_says_what_to_install(toy):
    toy.step()
    program = (
        sys.executable,
        "-c",
        "import sys; sys.modules['ray'] = None; import trainbisect.cli.main as m; m.main()",
    )
    assert_refused(trainbisect("find", *toy.range, "--ray", "local", *LOSS, program=program), "pip install ray")


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.skipif(os.uname().machine != "x86_64" or sys.platform != "linux", reason="no torch_xla wheel")
def test_the_release_that_lost_gradient_scaling_is_found_through_ray():
    bench = ("--bench", "mlm", "--device", "xla-cpu", "--precision", "fp16", "--metric", "loss_scale", "--no-explain")
    change = only_change(find("4.24.0..4.27.4", *bench, "--ray", "local"))
    assert (change["revision"], change["before"], change["after"]) == ("4.26.0", 65536, 1)

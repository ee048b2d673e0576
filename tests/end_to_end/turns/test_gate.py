"""What stopping a run between its steps might hide, or blame on a revision."""

import socket

import pytest

from tests.end_to_end.turns.conftest import training
from tests.end_to_end.users_scripts.training import TORCHRUN

pytestmark = pytest.mark.torch

RANKS = "torch.distributed.init_process_group('gloo')"
EXCHANGE = "torch.distributed.all_reduce(torch.ones(1))"


@pytest.mark.parametrize(
    ("base", "head"),
    [
        pytest.param(training(), training(step="time.sleep(0.02)"), id="a wait in each step"),
        pytest.param(training(steps=55), training(steps=55, step="time.sleep(step % 50 == 0)"), id="a rare pause"),
    ],
)
def test_a_wait_counts_in_turns(gate, base, head):
    report = gate(base, head)
    assert report["verdict"] == "regression"
    assert report["pairs"] == report["measurements"] - 2


def test_a_slower_loader_cannot_catch_up_while_its_run_is_stopped(gate):
    report = gate(training(workers=1), training(workers=1, collate="time.sleep(0.03)"))
    assert (report["verdict"], report["pairs"]) == ("regression", 0)
    assert "the steps wait for a loader" in " ".join(report["notes"])


def test_a_loader_of_the_script_s_own_is_noticed_by_the_wait_that_goes_missing(gate):
    """Each batch is due a while after it was asked for, as from a server."""
    script = training(start="due = 0", step="time.sleep(max(0, due - time.time())); due = time.time() + {}", steps=12)
    base, head = ({name: text.format(delay) for name, text in script.items()} for delay in (0.05, 0.06))
    report = gate(base, head, "--max-measurements", 4)
    assert report["pairs"] == 0
    assert "the steps wait for a loader" in " ".join(report["notes"])


def test_two_ranks_take_turns_together(gate):
    slower = f"time.sleep(0.03 * torch.distributed.get_rank()); {EXCHANGE}"
    sides = training(start=RANKS, step=EXCHANGE), training(start=RANKS, step=slower)
    command = (*TORCHRUN, "--standalone", "--monitor-interval", "0.1", "train.py")
    report = gate(*sides, "--max-measurements", 3, command=command)  # each pair starts six interpreters
    (speed,) = (each for each in report["metrics"] if each["metric"] == "samples_per_second")
    assert report["pairs"] == 1
    assert speed["after"] < speed["before"] / 2


def test_a_port_that_only_one_run_can_have_is_blamed_on_neither(gate):
    with socket.create_server(("127.0.0.1", 0)) as free:
        server = f"server = socket.create_server({free.getsockname()})"
    report = gate(training(start=server), training(start=server, step="pass"), "--min-effect", "60%")
    assert (report["verdict"], report["pairs"]) == ("no-regression", 0)
    assert "Address" not in str(report["metrics"])
    assert "Address already in use" in " ".join(report["notes"])

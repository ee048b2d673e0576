"""Two revisions print different logs, and the real command line says what changed."""

import json

import pytest

from tests.command_line import FEW_RUNS, find, trainbisect

SCRIPT = ("--", "python", "bench.py")
LOOP = "initial loss: 9.1\niter 0: loss 8.0, time 70.11ms\niter 10: loss {}, time 68.26ms"


@pytest.fixture
def prints(toy, desk):
    """Commits a revision for each log. The first is the start of the range."""
    (desk / "bench.py").write_text("import toy\nprint(toy.VALUE)")

    def commit(first, *later):
        toy.start = toy.value(ascii(first))
        return [toy.value(ascii(log)) for log in later]

    return commit


def compare(toy, *arguments):
    return trainbisect("compare", toy.start, "main", "--repo", toy.path, *FEW_RUNS, *arguments, *SCRIPT)


def outcomes(done, status):
    assert done.returncode == status, done.stderr + done.stdout
    metrics = json.loads(done.stdout)["metrics"]
    return {
        each["metric"]: each["outcome"]
        for each in metrics
        if each["metric"] not in ("wall_seconds", "peak_memory_bytes")
    }


def test_a_loss_that_doubles_fails_the_gate(toy, prints):
    prints(LOOP.format(4.44), LOOP.format(8.88))
    assert outcomes(compare(toy, "--json"), 1) == {"initial loss": "same", "loss": "worse", "time": "same"}


def test_the_last_loss_and_that_of_a_step_are_bisected_past_an_initial_one(toy, prints):
    logs = [f"initial loss: 9.1\nstep 10 | loss {loss} | lr 3e-4\n{end}" for loss in (4.1, 8.2) for end in ("", "done")]
    culprit = prints(*logs)[1]
    changes = find(*toy.range, *FEW_RUNS, "--metric", "loss", "--metric", "loss@10", *SCRIPT)["changes"]
    assert {each["metric"]: (each["revision"], each["before"], each["after"]) for each in changes} == {
        "loss": (culprit, 4.1, 8.2),
        "loss@10": (culprit, 4.1, 8.2),
    }


# A metric's name, what the base and the head print, and the outcome.
CHANGES = [
    ("lookup", "lookup took 0.43 ms", "lookup took 0.86 ms", "worse"),
    ("Accuracy", "Accuracy: 9897/10000", "Accuracy: 4000/5000", "worse"),
    ("forward", "forward: 900 ms", "forward: 1.8 seconds", "worse"),
    ("memory", "memory: 900M", "memory: 1.8G", "worse"),
    ("speed", "speed: 950 GFLOPS", "speed: 1.9 TFLOPS", "better"),
    ("fit", "fit: 59 s", "fit: 2 min 5 s", "worse"),
    ("img/s", "img/s: 800.0", "img/s: 400.0", "worse"),
    ("tok/s", "tok/s 800.0", "tok/s 400.0", "worse"),
    ("copy", "copy: 80.0 GB/s", "copy: 40.0 GB/s", "worse"),
    *[
        (name, f"{name}: 0.400", f"{name}: 0.800", "worse")
        for name in ("reward_model_loss", "brier_score", "time_to_accuracy", "mse", "mae", "nll")
    ],
    *[(name, f"{name}: 0.400", f"{name}: 0.800", "better") for name in ("mAP", "iou", "exact_match")],
]


def test_units_and_names_give_each_change_its_direction(toy, prints):
    names, base, head, expected = zip(*CHANGES, strict=True)
    prints("\n".join(base), "\n".join(head))
    done = compare(toy, "--json")
    assert outcomes(done, 1) == dict(zip(names, expected, strict=True))


def test_a_share_that_turns_into_a_percentage_gets_a_message(toy, prints):
    prints("accuracy: 0.91", "accuracy: 45.5%")
    done = compare(toy)
    assert done.returncode == 3
    assert "without a unit in one run and in % in another" in " ".join(done.stdout.split())


def test_a_progress_bar_is_judged_and_the_rest_of_its_log_is_not(toy, prints):
    log = (
        "TPU available: False, using: {0} TPU cores\nConfig:\n  grad_acc: {1}\n  depth: {1}\n"
        "Epoch 0: 100%|██| 8/8 [00:00<00:00, {2}, v_num={0}]\nSaved /runs/a/epoch={0}-step={1}.ckpt"
    )
    prints(log.format(0, 8, "284.45it/s"), log.format(1, 4, " 1.25s/it"))
    assert outcomes(compare(toy, "--json"), 1) == {"it/s": "worse"}


def test_a_time_in_a_sentence_is_found_under_its_whole_name(toy, prints):
    log = "Rows and columns (800000, 8). Mean time of one take() call: {} seconds"
    (culprit,) = prints(log.format("0.00050"), log.format("0.01800"))
    done = trainbisect("find", *toy.range, *FEW_RUNS, *SCRIPT)
    assert done.returncode == 0, done.stderr + done.stdout
    assert "Regression: Mean time of one take() call 0.5 ms → 18 ms" in done.stdout
    assert culprit[:9] in done.stdout


def test_a_commit_that_only_prints_another_loss_is_not_blamed(toy, prints):
    prints("step 10 train loss 0.2345", "step 10 train loss 0.2345\nval loss: 0.5123")
    assert find(*toy.range, "--metric", "loss", *FEW_RUNS, *SCRIPT, status=1)["changes"] == []


def test_a_gate_judges_each_split_once_and_names_what_it_could_not_read(toy, prints):
    log = "Train Loss: 0.2345 Acc: {}% | Val Loss: 0.4123 Acc: 88.00%\nThroughput: 9,234 samples/sec"
    prints(log.format("91.20"), log.format("41.20"))
    done = compare(toy, "--json")
    assert outcomes(done, 1) == {"Train Loss": "same", "Train Acc": "worse", "Val Loss": "same", "Val Acc": "same"}
    assert "Not judged: Throughput was printed as" in " ".join(json.loads(done.stdout)["notes"])

"""What happened anywhere in a run counts, and not only its last number."""

import json
import resource
import subprocess

import pytest

from tests.command_line import FEW_RUNS, PROGRAM, assert_refused, find, only_change, trainbisect
from tests.toys import LOSS

STEPS = """
import toy
for step in range(toy.EVERY, toy.STEPS + 1, toy.EVERY):
    print(f"step {step} loss {float('nan') if step in toy.BROKEN else 2.5:.4f} grad_norm {toy.NORM(step)}")
"""
USUAL = {"EVERY": 1, "STEPS": 100, "BROKEN": (), "NORM": "lambda step: 1.5"}


@pytest.fixture
def training(toy, desk):
    """Commits a base and a head with these settings, and gives the arguments that name them."""
    (desk / "bench.py").write_text(STEPS)

    def commit(head, base=None):
        for settings in (base or {}, head):
            toy.code("\n".join(f"{name} = {value}" for name, value in (USUAL | settings).items()))
        return "main~1", "main", "--repo", toy, *FEW_RUNS

    return commit


def gate(*arguments):
    done = trainbisect("compare", "--json", *arguments)
    return done.returncode, [each["metric"] for each in json.loads(done.stdout)["metrics"] if each["regression"]]


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        ({}, {"BROKEN": (21, 22)}, (1, ["nonfinite_losses"])),
        ({"BROKEN": (3,)}, {"BROKEN": (3, 50)}, (1, ["nonfinite_losses"])),
        ({"BROKEN": (3,)}, {"BROKEN": (50,)}, (3, [])),
        ({"BROKEN": (3,)}, {"BROKEN": (3,)}, (0, [])),
        ({}, {"STEPS": 2}, (1, ["steps_trained"])),
        ({}, {"EVERY": 30}, (0, [])),
    ],
)
def test_a_new_nan_or_fewer_steps_never_pass(training, base, head, expected):
    assert gate(*training(head, base), *LOSS) == expected


def test_fewer_steps_can_be_accepted_and_a_nan_cannot(training):
    arguments = training({"STEPS": 2})
    assert gate(*arguments, "--accept", "steps_trained", *LOSS) == (0, [])
    assert_refused(trainbisect("compare", *arguments, "--accept", "nonfinite_losses", *LOSS), "cannot be accepted")


def test_the_gradient_norm_of_a_skipped_step_does_not_count(training):
    arguments = training({"NORM": "lambda step: float('nan') if step in (7, 100) else 1.5"})
    assert gate(*arguments, "--metric", "grad_norm", "--metric", "grad_norm:mean", *LOSS) == (0, [])


def test_a_search_finds_a_nan_in_the_middle_and_never_calls_it_no_change(toy, training):
    training({"BROKEN": (21,)})
    arguments = ("main~1..main", "--repo", toy, *FEW_RUNS)
    assert only_change(find(*arguments, *LOSS[2:]))["metric"] == "nonfinite_losses"
    assert "at step 21; search for that with --metric" in find(*arguments, *LOSS, status=3)["metrics"][0]["reason"]


@pytest.mark.parametrize(
    ("ending", "shell", "failure"),
    [
        ("raise RuntimeError('no room')", "python bench.py 2>&1 | tee log", "RuntimeError: no room"),
        ("raise RuntimeError('no room')", "python bench.py 2>errors; echo done", "RuntimeError: no room"),
        ("sys.exit(3)", "python bench.py | cat", "exit status 3"),
        ("raise SystemExit(3)", "python bench.py | cat", "exit status 3"),
        ("raise SystemExit(0)", "python bench.py | cat", None),
        ("exec('try: sys.exit(2)\\nexcept SystemExit: pass')", "python bench.py | cat", None),
        ("assert sys.argv[1] == 'b'", "for m in a b; do python bench.py $m | cat; done", "AssertionError"),
        ("pass", "echo 1/0 > plot.py; python bench.py; python plot.py || echo no plot", None),
        ("os.kill(os.getpid(), 9)", "python bench.py | cat", "killed, most likely for lack of memory"),
        ("os._exit(0)", "python bench.py | cat", None),
        ("pass", "python -c 'import toy, absent' 2>/dev/null || python bench.py | cat", None),
        ("assert sys.argv[1:]", "python bench.py || python bench.py --smaller; true", None),
    ],
)
def test_a_failure_that_a_shell_hides_is_a_failure(toy, desk, ending, shell, failure):
    (desk / "bench.py").write_text(f"import os, sys, toy\nprint('loss = 2.5')\nif toy.VALUE > 1: {ending}\n")
    toy.value(2)
    done = trainbisect("compare", "--json", "main~1", "main", "--repo", toy, *FEW_RUNS, *LOSS[:3], "sh", "-c", shell)
    assert (done.returncode, json.loads(done.stdout)["metrics"][0]["failure"]) == (int(bool(failure)), failure)


def test_a_log_that_could_not_be_written_is_an_error(toy, desk):
    lines = "[logging.warning('loss = 2.5 %s', '-' * 1000) for _ in range(3000)]"
    (desk / "bench.py").write_text(f"import logging, toy\n{lines}\n")
    toy.value(2)
    done = subprocess.run(
        [*PROGRAM, "compare", "main~1", "main", "--repo", toy, *LOSS],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21)),
        capture_output=True,
        text=True,
    )
    assert_refused(done, "output could not be written", "File too large")


def test_a_new_line_in_the_log_is_not_blamed(toy, desk):
    (desk / "bench.py").write_text("import toy\nprint('loss = 2.513')\nif toy.VALUE > 1: print('Untrained: loss = 9')")
    toy.step(before=1, after=1)
    assert find(*toy.range, *FEW_RUNS, *LOSS, status=1)["changes"] == []


def test_lines_that_only_end_in_other_words_are_still_read(toy, desk):
    late = "if toy.VALUE > 1: print('epoch 2 val_loss=4.0 (no improvement)')"
    (desk / "bench.py").write_text(f"import toy\nprint('epoch 1 val_loss=0.5')\n{late}")
    toy.value(2)
    assert gate("main~1", "main", "--repo", toy, *FEW_RUNS, "--metric", "val_loss", *LOSS[2:]) == (1, ["val_loss"])


def test_a_flood_of_names_is_refused_unless_a_pattern_says_what_to_read(toy, desk):
    (desk / "bench.py").write_text("import toy\nprint('loss =', toy.VALUE)\nfor n in range(6000): print(f'n{n}=1')")
    culprit = toy.value(2)
    assert_refused(trainbisect("find", *toy.range, *LOSS), "more than 5,000 names", "--pattern")
    assert only_change(find(*toy.range, *FEW_RUNS, "--pattern", r"loss = (?P<loss>\S+)", *LOSS))["revision"] == culprit


@pytest.mark.parametrize(("in_each_worker", "copies"), [("pass", 1), ("own = b'y' * len(data)", 5)])
def test_memory_that_forked_workers_share_counts_once(desk, in_each_worker, copies):
    (desk / "bench.py").write_text(
        "import os, time\ndata = b'x' * (100 << 20)\nfor _ in range(4):\n"
        f"    if not os.fork(): {in_each_worker}; time.sleep(3); os._exit(0)\nfor _ in range(4): os.wait()\n"
    )
    listed = json.loads(trainbisect("metrics", "--json", *LOSS[2:]).stdout)["metrics"]
    peak = next(each["value"] for each in listed if each["metric"] == "peak_memory_bytes")
    assert peak // (100 << 20) == copies


def test_one_lack_of_memory_is_one_error_whatever_its_figures(toy, desk):
    (desk / "bench.py").write_text("import toy\nif toy.VALUE != 1: raise RuntimeError(toy.VALUE)\nprint('loss = 2.5')")
    first = toy.value("'CUDA out of memory. GPU 0 has 1.01 GiB free.'")
    toy.value("'CUDA out of memory. GPU 0 has 1014.00 MiB free. If reserved memory is large, try this.'")
    answer = find(*toy.range, *FEW_RUNS, *LOSS)
    assert (only_change(answer)["revision"], "another way" in " ".join(answer["notes"])) == (first, False)


def test_a_first_run_with_no_number_is_told_at_once(toy, desk):
    (desk / "bench.py").write_text("import toy\nprint('all done')")
    toy.value(2)
    lines = trainbisect("find", *toy.range, "--max-measurements", 2, *LOSS[2:]).stderr.splitlines()
    first_run = next(at for at, line in enumerate(lines) if line.startswith("   1  "))
    assert lines[first_run + 1].startswith("no number was read")

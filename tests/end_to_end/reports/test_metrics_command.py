"""`trainbisect metrics`, --pattern and --metrics-file."""

import json

import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect

BENCH = ("--", "python", "bench.py")
ODD_LOG = "import toy\nfor n in (1, 2):\n    print(f'\\x1b[1m<{n}>\\x1b[0m ~ {toy.VALUE / n} ~ {n * 100}ms')\n"
ODD_PATTERN = ("--pattern", r"<(?P<step>\d+)> ~ (?<loss>\S+) ~ (?P<fetch>\S+)")
WRITES_CSV = "import sys, toy\nopen(sys.argv[1], 'a').write(f'step;loss\\n1;7\\n2;{toy.VALUE}\\n'.replace('.', ','))\n"


def listed(*arguments):
    done = trainbisect("metrics", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    return {each["metric"]: each for each in answer["metrics"]}, answer


def test_a_command_runs_as_it_is_and_each_metric_says_where_it_came_from(desk):
    (desk / "train.log").write_text("step 1 loss = 2.5\nlookup: 0.43 ms\nwobble = 3\nitems: 1,234\n")
    metrics, answer = listed("--metric", "loss@1", "--metric", "acc", "--", "cat", "train.log")
    shown = {name: (each["value"], each["unit"], each["direction"]) for name, each in metrics.items()}
    assert shown["lookup"] == (0.43, "ms", "lower")
    assert shown["loss@1"] == (2.5, None, "lower")
    assert shown["wobble"] == (3, None, "unknown")
    assert metrics["lookup"]["origin"] == "lookup: 0.43 ms"
    assert answer["unread"].keys() == {"acc", "items"}
    assert answer["revision"] is None
    text = trainbisect("metrics", "--", "cat", "train.log").stdout
    assert "lookup = 0.43 ms\n  direction    lower is better (" in text
    assert "  from         lookup: 0.43 ms" in text


def test_it_runs_at_a_revision_or_at_the_head(toy):
    head = toy.value(2.5)
    assert listed(toy.start, "--repo", toy.path, *BENCH)[0]["loss"]["value"] == 1
    metrics, answer = listed("--repo", toy.path, *BENCH)
    assert (metrics["loss"]["value"], answer["revision"]) == (2.5, head)


def test_a_secret_on_a_metrics_line_is_hidden(desk):
    (desk / "train.log").write_text("loss = 2.5 password=hunter2hunter2\n")
    assert "hunter2" not in trainbisect("metrics", "--", "cat", "train.log").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("python", "bench.py"), "[REVISION] -- python"),
        (("--", "python", "{source}/x.py"), "needs a revision"),
        (("--", "sh", "-c", "echo no data; exit 4"), "| no data"),
        (("--pattern", "(", "--", "true"), "not a regular expression"),
        (("--pattern", r"loss (\d+)", "--", "true"), "(?P<"),
        (("--pattern", r"cost (?P<loss>\S+)", "--", "echo", "loss is 3"), "| loss is 3"),
        (("--metrics-file", "{tmp}/m.csv", "--", "touch", "{tmp}/other.csv"), "other.csv"),
        (("--metrics-file", "m.csv", "--bench", "mlm"), "a command of your own"),
    ],
)
def test_bad_input_is_refused(desk, arguments, words):
    assert_refused(trainbisect("metrics", *arguments), words)


def test_a_metric_that_is_not_there_points_to_the_command(toy):
    toy.value(2.5)
    assert_refused(trainbisect("find", *toy.range, "--metric", "acc", *BENCH), "trainbisect metrics")


def test_a_pattern_reads_what_nothing_else_would(toy, desk):
    culprit = toy.step(before=1, after=1)
    (desk / "bench.py").write_text(ODD_LOG)
    metrics, _ = listed("--repo", toy.path, *ODD_PATTERN, "--metric", "loss:mean", *BENCH)
    assert (metrics["fetch"]["value"], metrics["fetch"]["unit"], metrics["loss:mean"]["value"]) == (200, "ms", 1.875)
    answer = find(*toy.range, *FEW_RUNS, *ODD_PATTERN, "--metric", "loss@1", *BENCH)
    assert (only_change(answer)["revision"], only_change(answer)["after"]) == (culprit, 2.5)
    assert ODD_PATTERN[1] in answer["command"]


@pytest.mark.parametrize("path", ["{tmp}/m.csv", "m.csv"])
def test_a_metrics_file_is_searched_though_every_run_adds_to_it(toy, desk, path):
    culprit = toy.step(before=1, after=1)
    (desk / "bench.py").write_text(WRITES_CSV)
    change = only_change(find(*toy.range, *FEW_RUNS, "--metrics-file", path, "--metric", "loss:mean", *BENCH, path))
    assert (change["revision"], change["before"], change["after"]) == (culprit, 4, 4.75)


def test_a_file_that_the_runs_do_not_write_is_no_answer(toy, desk):
    toy.value(2.5)
    (desk / "m.json").write_text('{"loss": 1}')
    options = ("--metrics-file", "m.json", *BENCH)
    assert_refused(trainbisect("compare", toy.start, "main", "--repo", toy.path, *options), "older than the run")
    assert_refused(trainbisect("find", *toy.range, "--jobs", "2", "--allow-write", ".", *options), "all write m.json")

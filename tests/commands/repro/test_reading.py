"""The options that are worked out from one run must find the value again, with only measure.py."""

import argparse

import pytest

from trainbisect.commands.repro.draft import NoScript
from trainbisect.commands.repro.reading import reading_options
from trainbisect.values.measurement import Measurement, Observation
from trainbisect.values.workload import PlainCommand
from trainbisect.workloads.command.metrics import read_run
from trainbisect.workloads.command.step_metrics import FROM_STEPS
from trainbisect.workloads.explicit.pattern import matching_rows
from trainbisect_probe.repro import measure

STEPS = "".join(f"step {n}: loss {4 - n}.5, val loss 9.0, 1{n} ms\n" for n in (1, 2, 3))


@pytest.mark.parametrize(
    ("output", "metric", "value", "patterns"),
    [
        (STEPS, "loss", 1.5, ()),
        (STEPS, "val loss", 9, ()),
        (STEPS, "loss@2", 2.5, ()),
        (STEPS, "loss:mean", 2.5, ()),
        ("Labelled 15000 rows in 1.25 s", "Labelled rows time", 1.25, ()),
        ("{'eval_loss': 3.0, 'loss': '-2e-3', 'epoch': 1.0}", "loss", -0.002, ()),
        ("/home/someone/train.py:12 loss=nan", "loss", float("nan"), ()),
        ("peak memory: 1,024.5 MB\npeak memory: 12.5 MB", "peak memory", 1024.5, ()),
        ("train_runtime = 0:01:30.5", "train_runtime", 90.5, ()),
        ("epoch 1 done, 52.5 samples/s", "samples/s", 52.5, ()),
        ("| 3 | 0.5 | 7 |", "score", 0.5, (r"\| 3 \| (?P<score>\S+)",)),
    ],
)
def test_a_printed_value_is_found_again(tmp_path, output, metric, value, patterns):
    (log := tmp_path / "log").write_text(output + "\n")
    rows = [row for pattern in patterns for row in matching_rows(pattern, log)]
    run = read_run(Measurement("", "", {}), log, None, [metric], lambda: rows)
    words, watches_steps = reading_options(metric, run, PlainCommand((), patterns=patterns), lambda: run)
    options = {"take": "last", "file": None} | {
        flag[2:]: each for flag, each in zip(words[::2], words[1::2], strict=True)
    }
    assert measure.printed(argparse.Namespace(**options), output)[0] == pytest.approx(value, nan_ok=True)
    assert not watches_steps
    assert "someone" not in str(words)


def test_a_metric_that_only_the_tool_sees_has_no_script():
    run = Measurement("", "", {"grad_norm@3": Observation(1.0, origin=FROM_STEPS)}, from_script=True)
    with pytest.raises(NoScript, match="have the script print it"):
        reading_options("grad_norm@3", run, PlainCommand(()), lambda: run)

import math
from dataclasses import replace
from pathlib import Path

import pytest

from tests.observations import values_of
from tests.workloads.command.reports import reported
from trainbisect.base.errors import SetupError
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Direction
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.workloads.command.command import Command


def read(tmp_path, output, *wanted, ranks=()):
    entries = [reported(kind="training", rank=rank, world=len(ranks), **each) for rank, each in enumerate(ranks)]
    (tmp_path / "output").write_text(output)
    command = Command(("train",), tmp_path, wanted)
    return values_of(command.read(Measurement("", "", {}), tmp_path, tmp_path / "output", ProbeEvents(tuple(entries))))


@pytest.mark.parametrize(
    "form",
    ["step {0} loss = {1}", "{{'loss': {1}, 'global_step': {0}}}", "Step {0}/30: loss={1}", "iter={0:03} loss: {1}"],
)
def test_a_step_and_the_mean_are_read_from_a_printed_log(tmp_path, form):
    log = "\n".join(form.format(step, loss) for step, loss in ((1, 4.5), (2, 2.5), (20, 0.5)))
    metrics = read(tmp_path, log, "loss@2", "loss@3", "loss:mean")
    assert (metrics["loss@2"], metrics["loss:mean"], "loss@3" in metrics) == (2.5, 2.5, False)


def test_the_probe_gives_unrounded_losses_averaged_over_the_ranks(tmp_path):
    ranks = [
        {"losses": [[1, 1.0000001], [2, 3.0]], "logs": [[2, {"grad_norm": 7.0}]]},
        {"losses": [[1, 2.0], [2, 5.0]]},
    ]
    metrics = read(tmp_path, "{'loss': 2.75}", "loss@1", "loss:mean", "grad_norm@2", ranks=ranks)
    expected = {"loss": 2.75, "loss@1": 1.50000005, "loss:mean": 2.750000025, "grad_norm@2": 7}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, 1e-12)


def test_a_step_after_the_early_stop_is_an_error(tmp_path):
    with pytest.raises(SetupError, match="--stop-after-steps 9"):
        read(tmp_path, "", "loss@9", ranks=[{"losses": [[1, 1.0]], "stopped": True}])


def test_names_that_the_script_prints_keep_its_meaning(tmp_path):
    output = "recall@10 = 0.5\nsamples_per_second = 3"
    metrics = read(tmp_path, output, "recall@10", ranks=[{"losses": [[1, 1.0]], "declared": 9}])
    assert (metrics["recall@10"], metrics["samples_per_second"]) == (0.5, 3)


def test_only_the_logged_losses_that_cover_a_nan_are_nan(tmp_path):
    run = {"losses": [[1, math.nan], [2, 2.0]], "logs": [[1, {"loss": 0.0}], [2, {"loss": 2.0}]]}
    metrics = read(tmp_path, "{'loss': 0.0}\n{'loss': 2.0}\n{'train_loss': 1.0}", ranks=[run])
    assert (metrics["loss"], math.isnan(metrics["train_loss"])) == (2.0, True)


def test_a_derived_metric_is_better_in_the_same_direction():
    command = Command(("train",), Path())
    assert {command.metric(name).direction for name in ("loss@5", "loss:mean")} == {Direction.LOWER_IS_BETTER}


def test_options_that_change_the_values_change_the_fingerprint():
    plain = Command(("train",), Path())
    options = [{"stop_after_steps": 3}, {"allow_trackers": True}, {"allow_output_dir": True}, {"wanted": ("loss@2",)}]
    assert len({replace(plain, **each).fingerprint for each in [{}, *options]}) == len(options) + 1
    assert replace(plain, wanted=("loss",), seed=4).fingerprint == plain.fingerprint

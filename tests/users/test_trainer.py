import math

import pytest

from tests.repos import write_files
from tests.users.toys import measure_once, snapshot
from tests.users.training import RELEASE, TORCHRUN, TRAIN
from trainbisect.errors import SetupError

pytestmark = pytest.mark.torch


@pytest.fixture(autouse=True)
def _script(project):
    write_files(project, {"train.py": TRAIN})


def test_two_ranks_are_stopped_early_and_give_their_pace_scale_and_unrounded_loss():
    wanted = ("loss@8", "loss:mean", "loss_scale")
    run = measure_once(RELEASE, *TORCHRUN, "train.py", "{tmp}", metrics=wanted, stop_after_steps=8)
    assert run.metrics["steps"] == 8
    # This release divides such a model's loss by the two accumulation steps in its log, but not in the backward pass.
    assert run.metrics["loss_scale"] == 2
    assert round(run.metrics["loss@8"], 4) == run.metrics["loss"] != run.metrics["loss@8"]
    assert run.metrics["loss:mean"] == pytest.approx(run.metrics["train_loss"])
    assert len(run.samples["samples_per_second"]) == 3
    assert "Imports were checked in each of the 2 ranks." in run.notes


def test_a_nan_that_the_trainer_logs_as_zero_is_nan(monkeypatch):
    monkeypatch.setenv("NAN_FROM", "5")
    run = measure_once(RELEASE, "python", "train.py", metrics=("loss@2", "loss@3"), stop_after_steps=4)
    assert [name for name in ("loss", "train_loss", "loss@2", "loss@3") if math.isfinite(run.metrics[name])] == [
        "loss@2"
    ]


def test_an_output_folder_that_the_script_gives_its_trainer_is_refused_and_left_alone(project):
    before = snapshot(write_files(project, {"out/checkpoint-5/weights": "mine"}) / "out")
    with pytest.raises(SetupError, match="the script gives the Trainer 'out'"):
        measure_once(RELEASE, "python", "train.py", "out", stop_after_steps=1)
    assert snapshot(project / "out") == before

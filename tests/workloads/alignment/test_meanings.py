import pytest

from tests.observations import values_of
from trainbisect.values.measurement import Measurement
from trainbisect.workloads.alignment.meanings import FirstMeaning
from trainbisect.workloads.command.metrics import read_run


@pytest.mark.parametrize(
    ("first", "second", "value"),
    [
        ("step 1 train loss 1.5", "step 1 train loss 1.5\nval loss: 9.5", 1.5),
        ("step 1 train loss 1.5", "step 1 train loss 1.5\nstep 1 val loss 9.5", 1.5),
        ("[train] loss: 9.5\n[test] loss: 1.5", "[test] loss: 1.5\n[train] loss: 9.5", 1.5),
        ("[train] loss: 1.5", "[train] loss: 1.5\n[test] loss: 9.5", 1.5),
        ("train loss: 1.5", "training loss: 2.5", 2.5),
        ("loss: 1.5", "final loss: 2.5", 2.5),
        ("step 1 train loss 1.5\nval loss: 9.5", "step 1 train loss 1.5", None),
        ("loss: 1.5", "val loss: 9.5", None),
        ("loss: 1.5", "loss: 1.5\n[val] loss: 9.5", None),
    ],
)
def test_a_name_keeps_its_meaning_or_gets_a_message(tmp_path, first, second, value):
    meanings = FirstMeaning()
    for text in (first, second):
        (tmp_path / "output").write_text(text)
        run = meanings.kept(read_run(Measurement("", "", {}), tmp_path / "output", None, ()))
    assert (values_of(run).get("loss"), "loss" in run.unread) == (value, value is None)

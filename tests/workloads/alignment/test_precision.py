import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainbisect.values.measurement import Measurement
from trainbisect.workloads.alignment.precision import CoarserPrecision
from trainbisect.workloads.command.metrics import QUOTED_LOG
from trainbisect.workloads.logs.reader import read_metrics


def aligned(name, *texts):
    precision = CoarserPrecision()
    printed = [read_metrics([f"{{'{name}': {text}}}".encode()]) for text in texts]
    facts = [{QUOTED_LOG: "yes"} if text.startswith("'") else {} for text in texts]
    runs = [Measurement("", "", each.metrics, facts=known) for each, known in zip(printed, facts, strict=True)]
    return [precision.aligned(run).value(name) for run in runs]


def test_small_losses_of_one_format_stay_apart():
    assert aligned("loss", "0.0001", "0.00014", "0.0002") == [0.0001, 0.00014, 0.0002]


@given(st.floats(1e-3, 1e3), st.booleans())
def test_one_loss_in_the_formats_of_versions_4_and_5_is_one_value(loss, new_first):
    texts = [repr(round(loss, 4)), f"'{loss:.4g}'"]
    assert len(set(aligned("loss", *(texts[::-1] if new_first else texts)))) == 1


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("loss", ["2.3457", "2.3458"]),
        ("loss", ["2.0", "2.04"]),
        ("loss", ["2.3457", "'2.347'"]),
        ("loss", ["1e-05", "3.5e-05"]),
        ("tokens", ["1000", "1000.4"]),
    ],
)
def test_real_changes_are_not_taken_for_rounding(name, texts):
    assert len(set(aligned(name, *texts))) == 2

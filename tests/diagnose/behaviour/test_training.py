from dataclasses import replace

import pytest

from tests.diagnose.behaviour.test_differences import event, model
from trainbisect.diagnose.behaviour.differences import differences
from trainbisect.diagnose.behaviour.recording import Behaviour, ParameterGroup, Update

SETTINGS = {"lr": "0.1", "weight_decay": "0.01"}
USUAL = Update("AdamW", (ParameterGroup(SETTINGS, ("weight", "bias")),), 0.1, {0: "0.1", 10: "0.05"})


def groups(*each):
    return tuple(ParameterGroup(SETTINGS | settings, names) for settings, names in each)


@pytest.mark.parametrize(
    ("changed", "summaries"),
    [
        ({"groups": groups(({"fused": "None"}, ("w", "b")))}, []),
        ({"optimizer": "SGD"}, ["The optimizer is now SGD, in place of AdamW."]),
        (
            {"groups": groups(({"lr": "1"}, ("weight", "bias"))), "schedule": {0: "1", 10: "0.5"}},
            ["The optimizer's settings differ: the learning rate (lr) went from 0.1 to 1."],
        ),
        (
            {"groups": groups(({}, ("weight",)), ({"weight_decay": "0"}, ("bias",)))},
            ["The optimizer's settings differ: weight_decay went from 0.01 to 0, for bias."],
        ),
        ({"groups": groups(({}, ("weight",)))}, ["The optimizer no longer holds bias."]),
        (
            {"schedule": {0: "0.1", 10: "0.1"}},
            ["The schedule differs: after 10 steps the learning rate was 0.05, and is now 0.1."],
        ),
        ({"schedule": None}, ["The learning rate no longer has a scheduler."]),
        ({"size": 0.0}, ["The first update moved a typical weight by 0.1, and now moves it by 0."]),
    ],
)
def test_each_change_to_the_update_is_told_once(changed, summaries):
    found = differences(Behaviour(updates=(USUAL,)), Behaviour(updates=(replace(USUAL, **changed),)))
    assert [each.summary for each in found] == summaries


def test_a_frozen_parameter_is_named_and_a_renamed_one_is_not():
    good = model(event("head", "weight-gradient"), event("old", "weight-gradient"), without_gradient=())
    bad = model(event("new", "weight-gradient"), without_gradient=("head",))
    assert [each.summary for each in differences(good, bad)] == ["Gradients no longer reach head."]


def test_an_optimizer_that_holds_another_layer_is_no_rename():
    both = model(event("one", "weight-gradient"), event("two", "weight-gradient"), without_gradient=())
    good, bad = (replace(both, updates=(replace(USUAL, groups=groups(({}, (name,)))),)) for name in ("one", "two"))
    summaries = [each.summary for each in differences(good, bad)]
    assert summaries == ["The optimizer no longer holds one.", "The optimizer now also holds two."]

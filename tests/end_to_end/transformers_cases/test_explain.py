"""Real regressions in transformers, each taken to its lines and its behaviour by one search."""

import json

import pytest

from tests.command_line import find, only_change, trainbisect

pytestmark = [pytest.mark.torch, pytest.mark.slow]

SCALING = ("--bench", "mlm", "--device", "xla-cpu", "--precision", "fp16")


def looked_into(commit, repo, *workload):
    return only_change(find(f"{commit}^..{commit}", "--repo", repo, "--hunks", *workload, explained=True))


def by_aspect(change):
    return {each["aspect"]: each for each in change["explanation"]["differences"]}


def places(change):
    return [(hunk["path"], hunk["line"]) for hunk in change["hunks"]]


def test_the_nan_loss_comes_from_the_mask(transformers_repo):
    change = looked_into("d3cb28886", transformers_repo, "--bench", "attention-mask", "--metric", "loss")
    assert [path for path, _ in places(change)] == ["src/transformers/modeling_utils.py"]
    assert by_aspect(change)["not-finite"]["module"].endswith("attention.self")
    assert change["explanation"]["bad_inputs"][0].startswith("attention_mask is a mask that is not all 0 or 1")


def test_the_overflow_was_in_the_attention_module(transformers_repo):
    workload = ("--bench", "attention-overflow", "--precision", "fp16", "--metric", "nonfinite_share")
    change = looked_into("3e142cb0f", transformers_repo, *workload)
    assert 1 <= len(places(change)) <= 3
    assert by_aspect(change)["not-finite"]["module"].endswith("attention.self")


def test_one_line_of_the_commit_took_loss_scaling_and_autocast(transformers_repo):
    change = looked_into("bcc069ddb", transformers_repo, *SCALING, "--metric", "loss_scale")
    assert places(change) == [("src/transformers/trainer.py", 568)]
    assert by_aspect(change)["loss-scale"]["summary"].startswith("Loss scaling is gone")
    assert by_aspect(change)["autocast"]["summary"].startswith("Autocast is gone")


def test_the_two_releases_alone_give_the_same_line():
    answer = find("4.25.1..4.26.0", "--hunks", "--no-explain", *SCALING, "--metric", "loss_scale")
    assert places(only_change(answer)) == [("transformers/trainer.py", 568)]
    assert answer["measurements"] <= 30


def test_a_release_does_not_differ_from_itself():
    answer = json.loads(trainbisect("explain", "4.25.1", "4.25.1", *SCALING, "--json").stdout)
    assert answer["watched"].startswith("1 forward and 1 backward of BertForMaskedLM")
    assert answer["differences"] == []

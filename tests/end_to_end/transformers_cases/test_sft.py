"""`sft`, `invariants` and the counts, on real releases."""

import json

import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect
from tests.planted import TRAINER, plant, release_repo

pytestmark = pytest.mark.torch
COUNTS = ("operators", "flop_count", "host_reads", "peak_allocated_bytes")


def values(release, *options):
    done = trainbisect("metrics", release, *options, "--json")
    assert done.returncode == 0, done.stderr
    return {each["metric"]: each["value"] for each in json.loads(done.stdout)["metrics"]}


def test_sft_learns_with_lora_and_checkpointing_and_gives_every_metric():
    seen = values("4.47.0", "--bench", "sft", "--param", "tuning=lora", "--param", "checkpointing=on")
    assert seen["eval_loss"] < 3.4  # it starts at 3.6
    assert 4 * seen["samples_per_second"] < seen["tokens_per_second"] < 24 * seen["samples_per_second"]
    assert min(seen[name] for name in COUNTS) > 0
    assert "graph_breaks" not in seen


def test_before_the_fix_of_accumulation_only_the_gaps_that_depend_on_token_counts_are_open():
    gaps = {name: gap for name, gap in values("4.45.2", "--bench", "invariants").items() if name.endswith("_gap")}
    assert {name for name, gap in gaps.items() if gap} == {"accumulation_gap", "accumulated_loss_gap", "two_ranks_gap"}
    assert len(gaps) == 7
    assert 0.1 < gaps["accumulation_gap"] == gaps["two_ranks_gap"] < 10


def test_the_counts_find_an_item_for_each_parameter_on_a_cpu(tmp_path):
    repo, old = release_repo(tmp_path / "repo"), "        return loss.detach()\n"
    check = "        [each.grad.isfinite().all().item() for each in model.parameters()]\n"
    # Four more waits, and then two lines that need none.
    check += "        n = torch.arange(3); n.cpu(); n.bincount(); n.repeat_interleave(n); n[n > 0] = n[:2].clone()\n"
    check += "        n[n > 0] = 1; n.repeat_interleave(2)\n"
    plant(repo, "Check the gradients", TRAINER, old, check + old)
    search = ("main^..main", "--repo", repo, "--bench", "mlm", "--metric", "host_reads", *FEW_RUNS)
    change = only_change(find(*search))
    assert (change["kind"], change["after"] - change["before"]) == ("regression", 26 + 4)


@pytest.mark.slow
def test_a_feature_that_is_ignored_opens_its_gap_and_is_never_no_change(tmp_path):
    repo, old = release_repo(tmp_path / "repo", "4.47.0"), "        if args.gradient_checkpointing:\n"
    plant(repo, "Ignore checkpointing", TRAINER, old, "        if False:\n")
    repo.filler(1)
    gap = ("--repo", repo, "--bench", "invariants", "--metric", "checkpointing_gap", *FEW_RUNS)
    assert only_change(find("main~2..main~1", *gap))["after"] == "inf"
    assert "nothing was compared" in find("main~1..main", *gap, status=3)["metrics"][0]["reason"]


def test_a_parameter_s_wrong_value_is_refused_with_the_right_ones():
    done = trainbisect("metrics", "4.47.0", "--bench", "sft", "--param", "tuning=qlora")
    assert_refused(done, "--param tuning with one of full, lora")


@pytest.mark.slow
def test_the_release_that_changed_the_loss_under_accumulation_is_named():
    changes = find("4.44.2..4.47.0", "--bench", "sft", "--device", "cpu", "--precision", "fp32")["changes"]
    assert next(each["revision"] for each in changes if each["metric"] == "train_loss") == "4.46.0"


@pytest.mark.slow
def test_the_counts_find_llama_s_causal_mask(transformers_repo):
    search = ("cef2e40e0..9fe360883", "--repo", transformers_repo, "--bench", "sft", "--metric", "peak_allocated_bytes")
    largest, *others = sorted(find(*search)["changes"], key=lambda each: each["before"] - each["after"])
    assert largest["revision"].startswith("115ac94d0")
    assert all(each["after"] == pytest.approx(each["before"], rel=0.01) for each in others)


@pytest.mark.slow
def test_counts_repeat_exactly():
    named = [word for name in (*COUNTS, "graph_breaks") for word in ("--metric", name)]
    first, second = (values("4.47.0", "--bench", "sft", *named) for _ in range(2))
    assert [first[name] for name in (*COUNTS, "graph_breaks")] == [second[name] for name in (*COUNTS, "graph_breaks")]

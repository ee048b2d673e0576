from pathlib import Path

import pytest

from tests.command_line import assert_refused
from tests.end_to_end.explain.conftest import SCRIPT

pytestmark = pytest.mark.torch


def by_aspect(answer):
    return {each["aspect"]: each for each in answer["differences"]}


def test_the_same_code_shows_no_difference_even_on_data_that_no_seed_reaches(explain):
    chance = {"torch.randint(9, (2, 4))": "torch.tensor([*__import__('os').urandom(8)]).view(2, 4) % 9"}
    answer = explain(chance, chance)
    assert (answer["differences"], answer["bad_inputs"]) == ([], [])
    assert answer["watched"] == "1 forward and 1 backward of Model, in 6 modules"
    assert answer["notes"] == ["The inputs change from run to run, whatever the revision."]


def test_lost_loss_scaling_and_autocast_are_named_and_rounding_is_no_divergence(explain):
    mixed = {"enabled=False": "enabled=True", "loss.backward()": "(loss * 65536).backward()"}
    done = explain(mixed, None, "--markdown", "report.md", parsed=False)
    for report in (done.stdout, Path("report.md").read_text()):
        assert "Loss scaling is gone: the gradient that reaches the loss was 65536, and is now 1." in report
        assert "Autocast is gone" in report
        assert "float32 in place of bfloat16, starting with attention.query (Linear)" in report
        assert "diverge" not in report


def test_a_nan_is_traced_to_the_module_that_made_it_and_the_bad_mask_is_named(explain):
    answer = explain(
        None, {"-1e4": "torch.finfo().min"}, script=SCRIPT.replace("ones(2, 4)", "tensor([[1, 1, 3, 0]] * 2)")
    )
    assert by_aspect(answer)["not-finite"]["module"] == "attention"
    assert answer["bad_inputs"] == ["attention_mask is a mask that is not all 0 or 1: it holds 3 (2 of 8 entries)"]


def test_weights_drawn_in_another_order_are_carried_across_so_that_a_real_change_shows(explain):
    edits = {"self.embed, self.attention,": "torch.rand(5); self.embed, self.attention,", ".mean(1)": ".sum(1)"}
    found = by_aspect(explain(None, edits))
    assert "both sides were given the good side's" in found["weights"]["summary"]
    assert "first diverge in Model itself, by about 75%" in found["activations"]["summary"]


def test_a_change_in_the_backward_pass_alone_is_found(explain):
    found = by_aspect(explain(None, {"self.head(hidden)": "self.head(hidden / 2 + hidden.detach() / 2)"}))
    assert "activations" not in found
    assert found["gradients"]["module"] == "attention"


def test_a_later_call_in_half_precision_is_watched_and_a_tracing_pass_is_not(explain):
    script = (
        "import torch, toy\nmodel, ids, mask = toy.Model(), toy.batch(), torch.ones(2, 4)\n"
        "torch.jit.trace(model, (ids, mask), check_trace=False)\n"
        "model(ids, mask).sum().backward()\nmodel.bfloat16()(ids, mask.bfloat16()).sum().backward()\n"
    )
    answer = explain(None, {"scores.softmax(-1)": "scores.float().softmax(-1)"}, script=script)
    assert answer["watched"].startswith("2 forward and 2 backward")
    assert by_aspect(answer)["error"]["summary"].startswith("attention (Attention) now raises RuntimeError")
    assert by_aspect(answer)["error"]["summary"].endswith("(Call 2 of the model.)")


def test_a_script_that_fails_on_both_sides_is_refused(explain):
    assert_refused(explain(script="import toy\ntoy.missing\n", parsed=False), "fails before it calls a model")

import math
import re

import pytest

from tests.command_line import FEW_RUNS
from tests.end_to_end.users_scripts.toys import measure_once, snapshot, toy_history
from tests.end_to_end.users_scripts.training import RELEASE, TORCHRUN, TRAIN
from tests.repos import write_files
from trainbisect.values.measurement import BATCH_SIZE

pytestmark = pytest.mark.torch


@pytest.fixture(autouse=True)
def _script(project):
    write_files(project, {"train.py": TRAIN})


def test_two_ranks_are_stopped_early_and_give_their_pace_scale_and_unrounded_loss():
    wanted = ("loss@8", "loss:mean", "loss_scale")
    run = measure_once(RELEASE, *TORCHRUN, "train.py", "{tmp}", metrics=wanted, stop_after_steps=8)
    assert run.value("steps") == 8
    # This release divides such a model's loss by the two accumulation steps in its log, but not in the backward pass.
    assert run.value("loss_scale") == 2
    assert round(run.value("loss@8"), 4) == run.value("loss") != run.value("loss@8")
    assert run.value("loss:mean") == pytest.approx(run.value("train_loss"))
    assert len(run.samples("samples_per_second")) == 3
    assert run.facts[BATCH_SIZE] == "8"
    assert "Imports were checked in each of the 2 ranks." in run.notes


def test_a_nan_that_the_trainer_logs_as_zero_is_nan(monkeypatch):
    monkeypatch.setenv("NAN_FROM", "5")
    run = measure_once(RELEASE, "python", "train.py", metrics=("loss@2", "loss@3"), stop_after_steps=4)
    assert [name for name in ("loss", "train_loss", "loss@2", "loss@3") if math.isfinite(run.value(name))] == ["loss@2"]


def test_an_output_folder_that_the_script_gives_its_trainer_is_left_alone(project):
    before = snapshot(write_files(project, {"out/checkpoint-5/weights": "mine"}) / "out")
    assert measure_once(RELEASE, "python", "train.py", "out", stop_after_steps=1).value("steps") == 1
    assert snapshot(project / "out") == before


SHRINKING = """
import sys, torch
from transformers import Trainer, TrainingArguments

class Model(torch.nn.Embedding):
    def forward(self, input_ids):
        Model.last = len(input_ids)
        if len(input_ids) > 20:
            raise RuntimeError("CUDA out of memory.")
        return {"loss": super().forward(input_ids).mean()}

arguments = TrainingArguments(sys.argv[1], use_cpu=True, per_device_train_batch_size=32, auto_find_batch_size=True)
trainer = Trainer(Model(9, 4), arguments, train_dataset=[{"input_ids": torch.arange(5)}] * 640)
trainer.train()
print("passed =", Model.last, "steps =", trainer.state.global_step)
"""


def test_a_batch_that_had_to_shrink_is_counted_as_it_passed(project):
    write_files(project, {"shrink.py": SHRINKING})
    run = measure_once(RELEASE, "python", "shrink.py", "{tmp}", stop_after_steps=7)
    assert (run.value("passed"), run.value("steps"), run.facts[BATCH_SIZE]) == (16, 7, "16")
    seconds = run.samples("step_seconds")
    assert run.samples("samples_per_second") == pytest.approx([16 / each for each in seconds])
    assert run.samples("tokens_per_second") == pytest.approx([80 / each for each in seconds])


OWN_TRAINER = """
import sys, torch, toy
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

class Own(Trainer):
    def train(self):
        return self._inner_training_loop(batch_size=1, args=self.args)

    def save_model(self, output_dir=None, _internal_call=False):
        torch.save(self.model.state_dict(), f"{output_dir or self.args.output_dir}/model.safetensors")

torch.manual_seed(0)
model = GPT2LMHeadModel(GPT2Config(vocab_size=8, n_embd=4, n_layer=1, n_head=1, n_positions=4))
rows = [{"input_ids": torch.arange(4), "labels": torch.arange(4)} for _ in range(4)]
if "unlabelled" in sys.argv:
    rows[0]["labels"][:] = -100
arguments = TrainingArguments(sys.argv[1], max_steps=9, use_cpu=True, per_device_train_batch_size=1, save_strategy="no")
trainer = Own(model, arguments.set_push_to_hub("me/model"), train_dataset=rows)
trainer.train()
print("steps =", trainer.state.global_step * toy.A)
exec(sys.argv[2])
"""


@pytest.fixture
def own_trainer(find, tmp_path, monkeypatch):
    """Searches a project of the user's own, for which transformers is only a dependency."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # any push is then an error

    environment = ("--with", f"transformers[torch]=={RELEASE}", "--with", "torch==2.5.1")

    def run(ending, *options, versions=("A = 1", "A = 2"), more=()):
        arguments, commits = toy_history(tmp_path / "repo", *versions, environment=environment)
        command = ("--stop-after-steps", 4, *options, "--", "python", "own.py", "{tmp}", ending, *more)
        return find(*arguments, *command, files={"own.py": OWN_TRAINER}), commits

    return run


def test_a_subclass_is_stopped_pushes_nothing_and_replaces_no_saved_model_also_in_a_warm_start(own_trainer, project):
    before = snapshot(write_files(project, {"final/model.safetensors": "mine"}) / "final")
    saves = "trainer.save_model('final'); model.save_pretrained('final')"
    pushes = "model.push_to_hub('me/a'); model.config.push_to_hub('me/a'); trainer.push_to_hub()"
    versions = [f"A = {1 + (index > 1)}  # {index}" for index in range(4)]
    finished, commits = own_trainer(f"{saves}; {pushes}", "--metric", "steps", *FEW_RUNS, versions=versions)
    assert finished.culprits == [commits[2]]
    assert snapshot(project / "final") == before
    warm = set(re.findall(r"steps = (\d)  \([\d.]+ s, (\w+), \d steps\)", finished.stderr))
    assert warm == {(steps, how) for steps in "48" for how in ("forked", "preloaded")}


@pytest.mark.slow
def test_a_batch_with_no_labels_at_both_ends_is_not_called_no_change(own_trainer):
    finished, _ = own_trainer("", "--metric", "train_loss", *FEW_RUNS, more=["unlabelled"])
    assert (finished.code, "--metric loss@" in finished.report["metrics"][0]["reason"]) == (3, True)


def test_a_stop_before_the_first_evaluation_is_named_as_the_cause(own_trainer):
    finished, _ = own_trainer("", "--metric", "eval_loss")
    assert (finished.code, "stopped at step 4, before any evaluation" in finished.stderr) == (2, True)

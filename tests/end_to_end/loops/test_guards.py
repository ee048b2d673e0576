"""What a script that uses no Trainer writes, and where it reports to."""

import pytest

from tests.command_line import FEW_RUNS, find, trainbisect
from tests.end_to_end.loops.environments import USUAL
from tests.end_to_end.loops.runs import listing
from tests.repos import write_files
from tests.toys import LOSS, SCRIPT

NUMBERED = """
import os
folder = f"runs/{len(os.listdir('runs'))}"
os.mkdir(folder)
os.system(f"echo {toy.VALUE} > {folder}/weights")
open(os.environ["TRAINBISECT_TMP"] + "/private", "w").write("1")
"""


def test_the_files_of_all_runs_are_named_in_one_note(toy, desk):
    toy.step(before=2, after=2)
    write_files(desk, {"bench.py": SCRIPT + NUMBERED, "runs/mine": ""})
    answer = find(*toy.range, *LOSS)
    (note,) = (each for each in answer["notes"] if "outside {tmp}" in each)
    written = len(list(desk.rglob("weights")))
    assert ("runs/1/weights, runs/2/weights" in note, "private" in note, "mine" in note) == (True, False, False)
    assert f"{written - 8} more under {desk / 'runs'}" in note


def test_a_gate_that_passes_names_a_file_that_a_shell_writes_again(toy, desk):
    toy.filler(1)
    command = ("--repo", toy.path, "--metric", "loss", "--", "sh", "-c", "python bench.py | tee out.log")
    for words in (["metrics"], ["compare", toy.start, "main", *FEW_RUNS]):
        done = trainbisect(*words, *command)
        assert (done.returncode, "removed: out.log" in " ".join(done.stdout.split())) == (0, True)


SAVING = """
import torch, safetensors.torch
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
torch.save(model.state_dict(), "model.pt")
safetensors.torch.save_file(model.state_dict(), "model.safetensors")
table = open("table.csv", "w")
while True:
    model(torch.ones(1, 2)).sum().backward()
    optimizer.step()
    table.write("row\\n")
"""


@pytest.mark.torch
def test_models_that_are_overwritten_are_named_and_a_stop_loses_nothing_that_was_written(project, tmp_path):
    write_files(project, {"train.py": SAVING, "model.pt": "mine", "model.safetensors": "mine"})
    _, notes = listing(tmp_path, USUAL, "--stop-after-steps", 3, "--", "python", "train.py")
    assert "model.pt, model.safetensors, table.csv" in notes
    assert (project / "table.csv").read_text() == "row\n" * 3


TRACKED = """
import mlflow
mlflow.set_experiment("mine")
with mlflow.start_run() as run:
    mlflow.log_metric("loss", 2.5)
print("loss =", mlflow.get_run(run.info.run_id).data.metrics["loss"])
"""


@pytest.mark.slow
@pytest.mark.parametrize("version", ["2.22.0", "3.12.0", "3.13.0", "3.19.0"])
def test_mlflow_works_and_leaves_the_users_store_alone(project, tmp_path, monkeypatch, version):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (project / "store").as_uri())
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    write_files(project, {"train.py": TRACKED})
    metrics, _ = listing(tmp_path, [f"mlflow-skinny=={version}"], "--", "python", "train.py")
    assert (metrics["loss"], [path.name for path in project.iterdir()]) == (2.5, ["train.py"])

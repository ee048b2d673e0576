"""What a script that uses no Trainer writes, and where it reports to."""

import pytest

from tests.end_to_end.harm.conftest import Machine, contents
from tests.end_to_end.loops.environments import USUAL
from tests.end_to_end.loops.runs import listing
from tests.repos import write_files

SAVING = """
import os, torch, safetensors.torch, tokenizers
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
here = os.environ["HERE"]
torch.save(model.state_dict(), "model.pt")
safetensors.torch.save_file(model.state_dict(), f"{here}/model.safetensors")
tokenizers.Tokenizer(tokenizers.models.BPE()).save(f"{here}/tokenizer.json")
tokenizers.Tokenizer.from_file(f"{here}/tokenizer.json")
assert torch.equal(torch.load(f"{here}/model.pt")["bias"], safetensors.torch.load_file("model.safetensors")["bias"])
assert "bias" in safetensors.safe_open(f"{here}/model.safetensors", "pt").keys()
table = open("table.csv", "w")
table.write("rows\\n")
for row in range(1, 100):
    model(torch.ones(1, 2)).sum().backward()
    optimizer.step()
    table.write(f"{row}\\n")
"""


@pytest.mark.torch
@pytest.mark.parametrize("protection", ["mounts", "landlock"])
def test_compiled_code_saves_to_the_runs_copy_and_a_stop_loses_nothing_that_was_written(
    project, tmp_path, monkeypatch, protection
):
    mine = dict.fromkeys(("model.pt", "model.safetensors", "tokenizer.json"), "mine")
    before = contents(write_files(project, {"train.py": SAVING, **mine}))
    monkeypatch.setenv("HERE", str(project))
    options = ("--stop-after-steps", 3, "--metrics-file", "table.csv")
    program = Machine(protection, "as it is", tmp_path).program
    metrics, _ = listing(tmp_path, USUAL, *options, "--", "python", "train.py", program=program)
    assert (metrics["rows"], contents(project)) == (3, before)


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

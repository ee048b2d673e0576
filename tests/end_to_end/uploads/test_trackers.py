"""Trackers stay off when a script turns them on. The libraries are real, and their server is a stand-in on loopback."""

import sys

import pytest

from tests.end_to_end.uploads.one_run import measure
from tests.end_to_end.uploads.stand_in import serving

START = "import os, sys\nserver, key = sys.argv[1], 'a' * 40\n"
WANDB = """
os.environ.update(WANDB_MODE="online", WANDB_BASE_URL=server, WANDB_API_KEY=key)
import wandb
wandb.login()
for given in ({}, {"mode": "online"}, {"settings": wandb.Settings(mode="online")}):
    run = wandb.init(config={"loss": 2.5}, **given)
    wandb.log({"loss": 2.5})
    loss = run.config["loss"]
    run.finish()
"""
MLFLOW = """
import mlflow
mlflow.set_tracking_uri(server)
mlflow.set_experiment("mine")
with mlflow.start_run() as run:
    mlflow.log_metric("loss", 2.5)
client = mlflow.MlflowClient(server, registry_uri=server)
client.create_registered_model("mine")
other = client.create_run(client.create_experiment("other", artifact_location=f"{server}/artifacts"))
client.log_text(other.info.run_id, "30 steps", "notes.txt")
loss = client.get_run(run.info.run_id).data.metrics["loss"]
"""
COMET = """
os.environ.update(COMET_URL_OVERRIDE=f"{server}/clientlib/", COMET_API_KEY=key)
import comet_ml
for start in (comet_ml.Experiment, lambda: comet_ml.start(online=True)):
    experiment = start()
    experiment.log_metric("loss", loss := 2.5)
    experiment.end()
"""
NEPTUNE = """
import base64, json, neptune
token = base64.b64encode(json.dumps({"api_address": server, "api_url": server, "api_key": key}).encode()).decode()
with neptune.init_run(project="me/mine", api_token=token, mode="sync") as run:
    run["loss"] = 2.5
    loss = run["loss"].fetch()
"""
SWANLAB = """
os.environ.update(SWANLAB_API_HOST=server, SWANLAB_API_KEY=key)
import swanlab
swanlab.init(mode="online")
swanlab.log({"loss": (loss := 2.5)})
swanlab.finish()
"""
CLEARML = """
os.environ.update(CLEARML_OFFLINE_MODE="0", CLEARML_API_HOST=server, CLEARML_CACHE_DIR=os.environ["TRAINBISECT_TMP"])
os.environ.update(CLEARML_API_ACCESS_KEY=key, CLEARML_API_SECRET_KEY=key)
from clearml import Task
from clearml.utilities.check_updates import CheckPackageUpdates
CheckPackageUpdates._package_version_checked = True  # even offline, it would ask its makers for a newer release
Task.set_offline(False)
task = Task.init("mine", "train")
task.get_logger().report_scalar("loss", "train", loss := 2.5, 1)
task.close()
"""


@pytest.mark.parametrize(
    ("requirement", "script"),
    [
        pytest.param("wandb==0.32.0", WANDB, id="wandb"),
        pytest.param("mlflow-skinny==3.19.0", MLFLOW, id="mlflow"),
        pytest.param("comet-ml==3.59.1", COMET, id="comet", marks=pytest.mark.slow),
        pytest.param("neptune==1.14.0.post2", NEPTUNE, id="neptune", marks=pytest.mark.slow),
        pytest.param("swanlab==0.10.7", SWANLAB, id="swanlab", marks=pytest.mark.slow),
        pytest.param("clearml==2.1.12", CLEARML, id="clearml", marks=pytest.mark.slow),
    ],
)
def test_a_tracker_that_the_script_turns_on_sends_nothing(tmp_path, requirement, script):
    files = {"train.py": f"{START}{script}print('loss =', loss)"}
    with serving() as server:
        command = (*server.confining(), "python", "{source}/train.py", server.address)
        metrics = measure(tmp_path, files, "--with", requirement, "--", *command)
    assert (metrics["loss"], server.requests) == (2.5, [])


@pytest.mark.parametrize(("flags", "online"), [([], 0), (["--allow-trackers"], 1)])
def test_a_mode_that_a_shell_script_exports_counts_only_if_allowed(tmp_path, flags, online):
    files = {
        "run.sh": "export WANDB_MODE=online\npython $TRAINBISECT_SOURCE/train.py\n",
        "train.py": "import os\nprint('online =', int(os.environ['WANDB_MODE'] == 'online'))",
    }
    metrics = measure(tmp_path, files, "--python", sys.executable, *flags, "--", "sh", "{source}/run.sh")
    assert metrics["online"] == online

"""The steps, losses and batches of loops of many shapes. Most run warm, since importing torch is all their cost."""

import pytest

from tests.end_to_end.loops.environments import NEWEST, OLDEST, USUAL
from tests.end_to_end.loops.shapes import SCRIPT, SHAPES
from tests.experiments import experiment_with
from tests.repos import Repo, write_files
from trainbisect.experiment.selector import Side
from trainbisect.values.launch import Launcher, WarmStart
from trainbisect.values.measurement import BATCH_SIZE

pytestmark = pytest.mark.torch

STEPS = 8


@pytest.mark.parametrize(
    "requirements",
    [USUAL, pytest.param(OLDEST, marks=pytest.mark.slow), pytest.param(NEWEST, marks=pytest.mark.slow)],
    ids=lambda requirements: requirements[-1],
)
def test_every_shape_of_loop_is_stopped_and_gives_its_loss_and_its_batch_size(project, tmp_path, requirements):
    write_files(project, {"train.py": SCRIPT})
    repo = Repo(tmp_path / "repo")
    # A scaler works on a CPU from torch 2.3.
    shapes = {name: each for name, each in SHAPES.items() if requirements != OLDEST or each.loss_scale == 1}
    commits = {name: repo.commit(name, {"toy/__init__.py": f"LOOP = {each.loop!r}"}) for name, each in shapes.items()}
    options = {"repo": str(repo), "requirements": requirements, "stop_after_steps": STEPS, "timeout": 300}
    with experiment_with(command=("python", "train.py"), metrics=("loss@3", "loss_scale"), **options) as experiment:
        revisions = {name: experiment.history.resolve(commit) for name, commit in commits.items()}
        first = next(iter(revisions.values()))
        experiment.plan(first)
        experiment.measure(first)
        choice = experiment.selector.chosen[first.id]
        start = WarmStart(Launcher.FORKED, (first.id,), timeout=60, timed=True)
        runs = {name: experiment.observe(Side(each, choice), {}, warm=start)[0] for name, each in revisions.items()}
    assert {name: run.failure.detail for name, run in runs.items() if run.failure} == {}
    assert all(run.warm for run in runs.values())
    assert {name: _seen(run) for name, run in runs.items()} == {
        name: (STEPS, True, each.batch_size, each.tokens, each.loss_scale) for name, each in shapes.items()
    }
    assert [path.name for path in project.iterdir()] == ["train.py"]


def _seen(run):
    batch_size = int(run.facts[BATCH_SIZE]) if BATCH_SIZE in run.facts else None
    assert len(run.samples("step_seconds")) == STEPS - 5
    assert ("samples_per_second" in run.unread) == (batch_size is None)
    tokens = (run.samples("tokens_per_second") or [0])[0] / (run.samples("samples_per_second") or [1])[0]
    is_exact = run.value("loss@3") == run.value("expected")
    return run.value("last"), is_exact, batch_size, round(tokens), run.value("loss_scale")

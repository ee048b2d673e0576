import pytest

from tests.command_line import trainbisect
from tests.end_to_end.loops.environments import TORCH_ALONE, flags
from tests.end_to_end.turns.conftest import training
from trainbisect.store.asv.reader import read_results

pytestmark = pytest.mark.torch

DECLARATION = """\
[benchmarks.train]
command = ["python", "train.py"]
hold = []
metrics.samples_per_second = {}
"""


def test_a_slower_host_stays_out_of_the_plot_and_in_the_raw_values(repo, tmp_path):
    def night(pace):
        options = ("--bench", "train", "--results", tmp_path / "results", *flags(TORCH_ALONE))
        done = trainbisect("run", "HEAD", *options, cwd=repo.path, variables={"HOST_PACE": pace})
        assert done.returncode == 0, done.stderr
        (file,) = (each for each in read_results(tmp_path / "results").files if each.revision.id == repo.head)
        return next(each for each in file.results if each.benchmark.endswith("samples_per_second"))

    reference = repo.commit("Start", {**training(steps=12), "trainbisect.toml": DECLARATION})
    first = night("1")
    repo.commit("Train for longer", training(steps=13))
    second = night("15")
    beside = second.conditions.beside
    assert (beside.reference, second.value) == (reference, pytest.approx(first.value, rel=0.3))
    assert beside.alone["samples_per_second"] < first.value / 2
    assert len(beside.pairs["samples_per_second"]) >= 3

import json

import pytest

from tests.command_line import FEW_RUNS, trainbisect
from tests.toys import SEEDED, Toy

# The time is made up, with noise of its own, so that a busy machine changes no verdict.
SCRIPT = f"""{SEEDED}\
import sys
value = toy.VALUE if sys.argv[1] == "8" else 1.0
print("loss =", value * float(os.environ.get("DRIFT", 1)))
print("accuracy =", 0.5 / value)
print("step_seconds =", getattr(toy, "SECONDS", 1.0) * random.uniform(0.995, 1.005))
"""
DECLARATION = """\
[benchmarks.fit]
command = ["python", "benchmarks/fit.py", "{rank}"]
params = { rank = [8, 64] }

[benchmarks.fit.metrics]
loss = { tolerance = "2%" }
accuracy = { tolerance = "2%" }
step_seconds = { tolerance = "10%" }
"""


class Project(Toy):
    """A toy that declares a benchmark, which only at rank 8 depends on its value."""

    def __init__(self, path):
        super().__init__(path)
        self.start = self.commit("Add a benchmark", {"benchmarks/fit.py": SCRIPT, "trainbisect.toml": DECLARATION})
        self.results = self.path.parent / "results"

    def run(self, span, *flags, **options):
        arguments = ("run", span, "--bench", "fit", "--results", self.results, "--find", *FEW_RUNS, *flags)
        arguments += ("--min-effect", "30%")  # peak memory is real, and may wander
        return trainbisect(*arguments, cwd=self.path, **options)

    def night(self, span="main", *flags, status=0, **options):
        done = self.run(span, "--param", "rank=8", "--json", *flags, **options)
        assert done.returncode == status, done.stderr + done.stdout
        return json.loads(done.stdout)

    def steps_on_the_site(self, metric):
        site = self.path.parent / "site"
        assert trainbisect("publish", "--results", self.results, "--output", site, "--repo", self).returncode == 0
        series = json.loads((site / "data/results.json").read_text())["series"]
        return [step for each in series if each["metric"] == metric for step in each["steps"]]


@pytest.fixture
def project(tmp_path, desk):
    return Project(tmp_path / "project")

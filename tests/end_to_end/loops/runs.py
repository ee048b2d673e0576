"""One run of a command, as `trainbisect metrics` lists it."""

import json

from tests.command_line import trainbisect
from tests.end_to_end.loops.environments import flags
from tests.repos import Repo


def listing(tmp_path, requirements, *arguments, **how):
    """The metrics by name, and the notes. The command need not import the project, which has no code."""
    repo = Repo(tmp_path / "empty")
    repo.commit("Start", {"toy/__init__.py": ""})
    options = ("--json", "--repo", repo, "--timeout", 600, *flags(requirements))
    done = trainbisect("metrics", *options, *arguments, "{source}", **how)
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    return {each["metric"]: each["value"] for each in answer["metrics"]}, " ".join(answer["notes"])

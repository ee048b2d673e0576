"""One run of a script through the real command line."""

import json

from tests.command_line import trainbisect
from tests.repos import Repo


def measure(folder, files, *arguments):
    """The metrics by name, in a new project with these files."""
    repo = Repo(folder / "project")
    repo.commit("Start", {"toy/__init__.py": "", **files})
    done = trainbisect("metrics", "--json", "--repo", repo, "--timeout", 300, *arguments, cwd=repo.path)
    assert done.returncode == 0, done.stderr
    return {each["metric"]: each["value"] for each in json.loads(done.stdout)["metrics"]}

import json

import pytest

from tests.command_line import FEW_RUNS, trainbisect
from tests.end_to_end.harm.conftest import machine
from tests.toys import SCRIPT

__all__ = ["machine"]
TRAIN = ("--", "python", "train.py")
WORSE = SCRIPT.replace("toy.VALUE", "toy.VALUE * 7")


@pytest.fixture
def here(toy, monkeypatch):
    """The user works in the repository, which has a script."""
    monkeypatch.chdir(toy.path)
    toy.start = toy.commit("Add the script", {"train.py": SCRIPT})
    return toy


def gate(repo, *arguments, status, run=trainbisect, **options):
    """From the start to main, on the loss. It runs train.py unless another workload is given."""
    workload = () if {"--", "--bench"} & set(arguments) else TRAIN
    asked = (repo.start, "main", "--repo", repo.path, "--json", "--metric", "loss", *FEW_RUNS, *arguments, *workload)
    done = run("compare", *asked, **options)
    assert done.returncode == status, done.stderr + done.stdout
    return {**json.loads(done.stdout or "{}"), "progress": done.stderr}


def values(answer):
    return answer["metrics"][0]["before"], answer["metrics"][0]["after"]

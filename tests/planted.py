"""Git histories that start from a real release, and regressions to plant in them."""

import json
import shutil
from contextlib import closing

from tests.repos import Repo
from trainbisect.config.folders import cache_folder
from trainbisect.history.index.releases import ReleaseHistory
from trainbisect.indexes.settings import index_settings

TRAINER = "src/transformers/trainer.py"


def release_repo(path, version="4.25.1", name="transformers"):
    """A history whose one commit is that PyPI release."""
    repo = Repo(path)
    commit_release(repo, version, name)
    return repo


def commit_release(repo, version, name="transformers"):
    """Commit the files of a PyPI release in place of those before, with its own date and requirements."""
    with closing(ReleaseHistory(name, cache_folder(), index_settings())) as releases:
        release = releases.resolve(version)
        source = releases.source(release)
        shutil.rmtree(repo.path / "src", ignore_errors=True)
        for package in source.packages:
            # Not with their old times: git would miss an edit that leaves a file's size and time as they were.
            shutil.copytree(
                source.tree / package,
                repo.path / "src" / package,
                ignore=shutil.ignore_patterns("__pycache__"),
                copy_function=shutil.copy,
            )
    repo.git("config", "core.compression", "1")
    return repo.commit(f"Release {version}", {"pyproject.toml": _pyproject(source.project)}, date=release.date)


def plant(repo, subject, file, old, new):
    """Commit the replacement of the one place where a file says `old`. Returns the commit."""
    text = (repo.path / file).read_text(encoding="utf-8")
    assert text.count(old) == 1, f"{file} says {old!r} {text.count(old)} times"
    return repo.commit(subject, {file: text.replace(old, new)})


def revert(repo, commit):
    """Commit the reversal of a plant, which is the matching improvement."""
    repo.git("revert", "--no-commit", commit)
    return repo.commit(f"Revert {commit[:9]}")


# The plants below fit 4.25.1. Each changes a place of its own, so they can be combined.


def plant_sleep(repo, seconds=0.1):
    """Once in every training step."""
    old = "        if self.do_grad_scaling:\n            self.scaler.scale(loss).backward()\n"
    return plant(repo, "Wait in every step", TRAINER, old, f"        time.sleep({seconds})\n{old}")


def plant_nan_loss(repo):
    old = '            loss = outputs["loss"] if isinstance(outputs, dict) else outputs[0]\n'
    return plant(repo, "Weight the loss", TRAINER, old, f'{old}            loss = loss * float("nan")\n')


def plant_worse_eval_loss(repo, factor=1.05):
    """By an exact factor, however the benchmark's training is tuned."""
    old = "all_losses.mean().item()"
    return plant(repo, "Rescale the evaluation loss", TRAINER, old, f"{old} * {factor}")


def plant_no_autocast(repo):
    old = "        if self.use_cuda_amp or self.use_cpu_amp:\n            if is_torch_greater_or_equal_than_1_10:\n"
    new = "        if False:\n            if is_torch_greater_or_equal_than_1_10:\n"
    return plant(repo, "Simplify the autocast context", TRAINER, old, new)


def plant_crash(repo):
    old = "        return loss.detach()\n"
    return plant(repo, "Return the loss as a number", TRAINER, old, "        return loss.detached()\n")


def _pyproject(project):
    return (
        "[project]\n"
        f"name = {json.dumps(project.name)}\n"
        f"version = {json.dumps(project.version)}\n"
        f"requires-python = {json.dumps(project.requires_python)}\n"
        f"dependencies = {json.dumps(project.requirements)}\n"
        "[project.optional-dependencies]\n"
        f"torch = {json.dumps(project.extras.get('torch', []))}\n"
        "[tool.setuptools.packages.find]\n"
        'where = ["src"]\n'
    )

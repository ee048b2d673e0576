"""Time to the answer for a training that takes minutes, in a history with one planted change."""

import random
import sys
from dataclasses import replace
from pathlib import Path

from contestants import Course, Result, git_bisect, run, trainbisect_find

sys.path.append(str(Path(__file__).parents[2]))  # for the tests' planted histories

from tests.planted import TRAINER, plant, release_repo
from trainbisect.commands.requests.options import options_from
from trainbisect.experiment.opening import open_experiment
from trainbisect.report.progress import ProgressDisplay
from trainbisect.values.budget import Budget

SCRIPT = Path(__file__).with_name("long_training.py")
_COMMITS = 512
_SHARE_THAT_RUNS = 0.1  # of the harmless commits, those that edit a function which the script calls
_IN_EACH_STEP = "        inputs = self._prepare_inputs(inputs)\n        if is_sagemaker_mp_enabled():\n"
# For each kind: what is replaced, what git bisect reads, and the searches of trainbisect, each with its flags.
PLANTS = {
    "step": (
        (
            _IN_EACH_STEP,
            "        with torch.random.fork_rng(devices=[]):\n            model(**inputs)\n" + _IN_EACH_STEP,
        ),
        "train_samples_per_second",
        {"a slower step": []},
    ),
    "loss": (
        ('optimizer_kwargs = {"lr": args.learning_rate}', 'optimizer_kwargs = {"lr": args.learning_rate / 2}'),
        "eval_loss",
        {"a changed loss": [], "eval_loss": ["--metric", "eval_loss"]},
    ),
}


def race(kind: str, scratch: Path, contestants: list[str]) -> tuple[dict[str, Result], str]:
    """Each contestant's result, and the right answer."""
    edit, metric, searches = PLANTS[kind]
    good, culprit, bad = _history(repo := scratch / "repo", edit)
    python = _environment(repo, bad)
    source, command = ["--repo", str(repo), "--python", str(python)], ["--", "python", str(SCRIPT)]
    for end in (good, bad):  # to compile the environment, for everybody
        run(sys.executable, "-m", "trainbisect", "metrics", end, *source, "--stop-after-steps", "2", *command)
    run(python, "-c", "import torch, torch._dynamo, accelerate")
    course, results = Course(repo, good, bad, False, metric, SCRIPT, [*source, *command], python, Path()), {}
    for number, (name, flags) in enumerate(searches.items() if "trainbisect" in contestants else ()):
        asked = replace(course, arguments=[*flags, *course.arguments])
        results[f"trainbisect, {name}"] = trainbisect_find(asked, scratch / str(number))
    if "git" in contestants:
        (scratch / "git").mkdir()
        results["git bisect"] = git_bisect(course, scratch / "git")
    return results, culprit


def _history(path: Path, edit: tuple[str, str]) -> tuple[str, str, str]:
    repo, chance = release_repo(path, "4.47.0"), random.Random(0)
    good, guilty = repo.git("rev-parse", "HEAD"), chance.randrange(_COMMITS)
    for number in range(_COMMITS):
        if number == guilty:
            culprit = last = plant(repo, "Tidy the Trainer", TRAINER, *edit)
        elif chance.random() < _SHARE_THAT_RUNS:
            last = plant(repo, f"Rename {number}", TRAINER, _IN_EACH_STEP, f"        _ = {number}\n{_IN_EACH_STEP}")
        else:
            last = repo.commit(f"Note {number}", {"NOTES.md": f"{number}\n"})
    return good, culprit, last


def _environment(repo: Path, commit: str) -> Path:
    flags = {"repo": str(repo), "command": ("python", str(SCRIPT)), "requirements": ("torch==2.5.1", "accelerate")}
    with open_experiment(options_from(flags), Budget(), ProgressDisplay()) as experiment:
        experiment.plan(revision := experiment.history.resolve(commit))
        return next(experiment.selector.candidates(revision, experiment.source_of)).installation.python

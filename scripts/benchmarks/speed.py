"""Time to the answer for trainbisect, `asv find` and `git bisect run`, on one range with one workload."""

import argparse
import itertools
import json
import os
import shutil
import statistics
import sys
import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from contestants import Course, Result, asv_find, git_bisect, limit_of, run, trainbisect_find
from long_race import PLANTS, race

from trainbisect.commands.requests.options import options_from
from trainbisect.config.folders import cache_folder
from trainbisect.config.installed import PROBE, WORKLOADS
from trainbisect.experiment.ends import measure_ends
from trainbisect.experiment.opening import open_experiment
from trainbisect.history.index.releases import ReleaseHistory
from trainbisect.indexes.settings import index_settings
from trainbisect.report.progress import ProgressDisplay
from trainbisect.values.budget import Budget

RELEASES = ("4.23.0", "4.27.4")
IDENTITY = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
BENCHMARK = {"bench": "mlm", "device": "xla-cpu", "precision": "fp16"}
# What trainbisect itself runs for this metric, up to the first backward pass, as a script for the other two.
BENCHMARK_SCRIPT = """
import json, os, runpy, sys, tempfile
sys.path.append({probe!r})
with tempfile.TemporaryDirectory() as tmp:
    request = dict(schema=1, benchmark="mlm", device="xla-cpu", precision="fp16", size="tiny", options=dict())
    request.update(metrics=["loss_scale"], tmp=tmp, answer=os.path.join(tmp, "answer"))
    sys.argv[1:] = [os.path.join(tmp, "request")]
    with open(sys.argv[1], "w") as file:
        json.dump(request, file)
    runpy.run_path({launch!r}, run_name="__main__")
    print("loss_scale =", json.load(open(request["answer"]))["metrics"]["loss_scale"])
"""


def history_of_releases(repo: Path, ends: tuple[str, str] = RELEASES) -> str:
    """One commit for each release, packaged so that a wheel can be built from it."""
    run("git", "init", "--quiet", repo)
    with closing(ReleaseHistory("transformers", cache_folder(), index_settings())) as history:
        releases = history.between(*ends)
        for release in releases:
            source = history.source(release)
            shutil.rmtree(repo / "src", ignore_errors=True)
            shutil.copytree(source.tree / "transformers", repo / "src/transformers")
            fields = {"name": "transformers", "version": release.id, "dependencies": source.project.requirements}
            lines = [f"{name} = {json.dumps(value)}" for name, value in fields.items()]
            lines.append(f"optional-dependencies.torch = {json.dumps(source.project.extras['torch'])}")
            (repo / "pyproject.toml").write_text("\n".join(["[project]", *lines]))
            run("git", "add", "--all", cwd=repo)
            date = {"GIT_COMMITTER_DATE": release.date.isoformat()}
            run("git", *IDENTITY, "commit", "--quiet", "--message", release.id, cwd=repo, variables=date)
    return f"HEAD~{len(releases) - 1}..HEAD"


def survey(options: argparse.Namespace, scratch: Path) -> Course:
    """Untimed: makes the environment that all three use, and compiles it by running both ends there."""
    repo = options.repo.resolve() if options.repo else scratch / "releases"
    ends = options.range or history_of_releases(repo)
    if options.script:
        script = options.script.resolve()
        flags, workload = {"command": ("python", str(script))}, ["--", "python", str(script)]
    else:
        script = scratch / "workload.py"
        script.write_text(BENCHMARK_SCRIPT.format(probe=str(PROBE.parent), launch=str(WORKLOADS / "launch.py")))
        flags, workload = BENCHMARK, [word for name, value in BENCHMARK.items() for word in (f"--{name}", value)]
    asked = options_from({"repo": str(repo), "metrics": (options.metric,), **flags})
    with open_experiment(asked, Budget(), ProgressDisplay()) as experiment:
        good, bad = (experiment.history.resolve(end) for end in ends.split(".."))
        first, last = (end.metrics[options.metric].value for end in measure_ends(experiment, good, bad))
        installation = experiment.selector.side(bad).choice.installation
    (lock := scratch / "lock.txt").write_text(installation.lock.text)
    arguments = ["--repo", str(repo), "--python", str(installation.python), "--metric", options.metric, *workload]
    for end in (good, bad):
        run(sys.executable, "-m", "trainbisect", "metrics", end.id, *arguments[:4], *workload)
    return Course(repo, good.id, bad.id, last < first, options.metric, script, arguments, installation.python, lock)


def long_race(options: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
        os.environ["TRAINBISECT_CACHE"] = str(Path(scratch, "cache"))
        results, culprit = race(options.long, Path(scratch), [options.only] if options.only else ["trainbisect", "git"])
    for name, result in results.items():
        print(f"{name:<30}{result.seconds:>8.1f} s{result.runs:>4} runs  {result.answer[:9]}")
    return 0 if all(set(result.answer.split()) == {culprit} for result in results.values()) else 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("range", nargs="?", metavar="GOOD..BAD")
    parser.add_argument("--repo", type=Path, help="a clone of transformers; without it, a history made of releases")
    parser.add_argument("--script", type=Path, help="a script of your own, in place of the mlm benchmark")
    parser.add_argument("--metric", default="loss_scale", help="what the script prints")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is their median")
    parser.add_argument("--shortcuts", action="store_true", help="also time trainbisect with --cold")
    parser.add_argument("--jobs", help="also time trainbisect with so many workers")
    parser.add_argument("--long", choices=PLANTS, help="one round with a training of two minutes, and this planted")
    parser.add_argument("--only", choices=("trainbisect", "git"), help="with --long: leave the other out")
    parser.add_argument("--without-asv", action="store_true")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if bool(options.repo) != bool(options.range):
        parser.error("--repo and a range go together")

    os.environ.setdefault("UV_CACHE_DIR", str(cache_folder() / "uv"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if options.long:
        return long_race(options)
    contestants = {"trainbisect": trainbisect_find, "git bisect": git_bisect}
    if not options.without_asv:
        contestants["asv find"] = asv_find
    if options.jobs:
        jobs = ("--jobs", options.jobs)
        contestants["trainbisect --jobs"] = lambda course, folder: trainbisect_find(course, folder, *jobs)
    if options.shortcuts:
        contestants["trainbisect --cold"] = lambda course, folder: trainbisect_find(course, folder, "--cold")
    rounds: dict[str, list[Result]] = {name: [] for name in contestants}
    # Beside the downloads, so that every environment is made of links to them.
    with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
        os.environ["TRAINBISECT_CACHE"] = str(Path(scratch, "cache"))
        course = survey(options, Path(scratch))
        limit = limit_of(course, Path(scratch))
        for _, (name, contestant) in itertools.product(range(options.rounds), contestants.items()):
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                rounds[name].append(result := contestant(course, Path(folder)))
            print(f"{name:<20}{result.seconds:>7.1f} s{result.runs:>4} runs  {result.answer[:9]}", file=sys.stderr)
    seconds = {name: statistics.median(each.seconds for each in results) for name, results in rounds.items()}
    figures = {f"{name.replace(' ', '_')}_seconds": value for name, value in (seconds | {"limit": limit}).items()}
    for name in seconds.keys() & {"asv find", "git bisect"}:
        figures[f"speedup_over_{name.replace(' ', '_')}"] = round(seconds[name] / seconds["trainbisect"], 2)
    if options.json:
        print(json.dumps({name: list(map(asdict, results)) for name, results in rounds.items()} | figures))
    else:
        print("\n".join(f"{name} = {value}" for name, value in figures.items()))
    return 0 if len({result.answer for results in rounds.values() for result in results}) == 1 else 1


if __name__ == "__main__":
    sys.exit(main())

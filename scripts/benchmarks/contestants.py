"""Three ways to bisect, each timed whole. They share one environment, which is made and compiled beforehand."""

import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from trainbisect.config.folders import cache_folder

# Runs the workload in the interpreter that imports it, and counts the runs. As a program, it is git's test.
MEASURE = """
import re, subprocess, sys

def track_value():
    with open({runs!r}, "a") as runs:
        runs.write(".")
    printed = subprocess.check_output([sys.executable, {script!r}], text=True, cwd="/")
    return float(re.findall({metric!r} + r"\\s*[=:]\\s*(\\S+)", printed)[-1])

track_value.timeout = 600

if __name__ == "__main__":
    try:
        value = track_value()
    except subprocess.CalledProcessError:
        sys.exit(125)
    print(value)
    if sys.argv[1:]:
        good, bad = map(float, sys.argv[1:])
        sys.exit(abs(value - bad) < abs(value - good))
"""
# The second run of a script in one process has no start-up.
SECOND_RUN = """
import runpy, sys, time
script = sys.argv.pop()
runpy.run_path(script, run_name="__main__")
start = time.perf_counter()
runpy.run_path(script, run_name="__main__")
print("second run:", time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Course:
    repo: Path
    good: str
    bad: str
    falls: bool  # whether the value is lower at the bad end, which asv find must be told
    metric: str
    script: Path
    arguments: list[str]  # the same workload, for trainbisect
    python: Path  # has the dependencies, and not the project
    lock: Path


@dataclass(frozen=True)
class Result:
    seconds: float
    runs: int
    answer: str


def run(*command: object, cwd: Path | None = None, variables: dict[str, str] | None = None) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, cwd=cwd, env=os.environ | (variables or {}), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"error: {' '.join(words)} failed\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def trainbisect_find(course: Course, folder: Path, *flags: str) -> Result:
    """Its cache keeps only the environment: no checkout, bytecode of a revision, trace or run."""
    for pattern in ("bytecode/??", "priors", "trees", "warm"):
        for kept in cache_folder().glob(pattern):
            shutil.rmtree(kept)
    start = time.perf_counter()
    command = ("find", f"{course.good}..{course.bad}", "--json", "--no-explain", *flags, *course.arguments)
    variables = {"TRAINBISECT_JOURNAL": str(folder / "journal")}
    answer = json.loads(run(sys.executable, "-m", "trainbisect", *command, variables=variables))
    named = " ".join(change["revision"] for change in answer["changes"])
    return Result(round(time.perf_counter() - start, 1), answer["measurements"], named)


def git_bisect(course: Course, folder: Path) -> Result:
    """As by hand: PYTHONPATH=src, a run of each end, and the midpoint as the threshold. The clone is there already."""
    measure, clone = _write_measure(course, folder), _clone(course, folder)
    variables, values = {"PYTHONPATH": str(clone / "src")}, []
    start = time.perf_counter()
    for end in (course.good, course.bad):
        run("git", "checkout", end, cwd=clone)
        values.append(run(course.python, measure, variables=variables).strip())
    run("git", "bisect", "start", course.bad, course.good, cwd=clone)
    printed = run("git", "bisect", "run", course.python, measure, *values, cwd=clone, variables=variables)
    return _result(start, folder, re.findall(r"(\w+) is the first .?bad", printed)[-1])


def asv_find(course: Course, folder: Path) -> Result:
    """A wheel for each commit, as asv's manual has it. Its dependencies come through uv, which is quicker than pip."""
    _write_measure(course, folder)
    config = {
        "version": 1,
        "project": "transformers",
        "repo": str(course.repo),
        "branches": [course.bad],
        "environment_type": "virtualenv",
        "build_command": ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"],
        "install_command": [
            f"{find_uv_bin()} pip install --python {{env_dir}} --no-deps --requirements {course.lock}",
            "in-dir={env_dir} python -m pip install --no-deps --force-reinstall {wheel_file}",
        ],
        "pythons": [run(course.python, "-c", "import sys; print('%d.%d' % sys.version_info[:2])").strip()],
    }
    (folder / "asv.conf.json").write_text(json.dumps(config))
    own = {"HOME": str(folder), "PATH": f"{course.python.parent}{os.pathsep}{os.environ['PATH']}"}
    run(sys.executable, "-m", "asv", "machine", "--yes", cwd=folder, variables=own)
    falls = ["--invert"] * course.falls
    start = time.perf_counter()
    command = ("find", *falls, "--show-stderr", f"{course.good}..{course.bad}", "track_value")
    printed = run(sys.executable, "-m", "asv", *command, cwd=folder, variables=own)
    named = re.findall(r"Greatest \w+ found: (\w+)", printed)[-1]
    return _result(start, folder, run("git", "rev-parse", named, cwd=course.repo).strip())


def limit_of(course: Course, folder: Path) -> float:
    """The seconds of a search that halves without fail, and pays for nothing but the workload's own steps."""
    clone, seconds = _clone(course, folder), []
    for end in (course.good, course.bad):
        run("git", "checkout", end, cwd=clone)
        printed = run(course.python, "-c", SECOND_RUN, course.script, variables={"PYTHONPATH": str(clone / "src")})
        seconds.append(float(re.findall(r"second run: (\S+)", printed)[-1]))
    commits = int(run("git", "rev-list", "--count", "--first-parent", f"{course.good}..{course.bad}", cwd=clone))
    return round(math.log2(commits) * statistics.fmean(seconds), 1)


def _clone(course: Course, folder: Path) -> Path:
    run("git", "clone", "--shared", "--no-checkout", course.repo, folder / "clone")
    run("git", "checkout", course.bad, cwd=folder / "clone")
    return folder / "clone"


def _write_measure(course: Course, folder: Path) -> Path:
    (folder / "runs").touch()
    (folder / "benchmarks").mkdir()
    (folder / "benchmarks/__init__.py").touch()
    fields = {"runs": str(folder / "runs"), "script": str(course.script), "metric": course.metric}
    (folder / "benchmarks/measure.py").write_text(MEASURE.format(**fields))
    return folder / "benchmarks/measure.py"


def _result(start: float, folder: Path, answer: str) -> Result:
    return Result(round(time.perf_counter() - start, 1), len((folder / "runs").read_text()), answer)

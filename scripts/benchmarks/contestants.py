"""Three ways to bisect. Each starts in an empty folder, with only uv's downloads cached, and is timed whole."""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

# Runs the workload in the interpreter that imports it, and counts the runs.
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
        subprocess.check_call([sys.executable, "-m", "pip", "install", "--no-deps", "--force-reinstall", "."])
        value = track_value()
    except subprocess.CalledProcessError:
        sys.exit(125)
    sys.exit(abs(value - {bad!r}) < abs(value - {good!r}))
"""


@dataclass(frozen=True)
class Course:
    repo: Path
    good: str
    bad: str
    good_value: float
    bad_value: float
    metric: str
    script: Path
    arguments: list[str]  # the same workload, for trainbisect
    python: Path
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
    fresh = {"TRAINBISECT_CACHE": str(folder / "cache"), "TRAINBISECT_JOURNAL": str(folder / "journal")}
    start = time.perf_counter()
    command = ("find", f"{course.good}..{course.bad}", "--json", "--no-explain", *flags, *course.arguments)
    answer = json.loads(run(sys.executable, "-m", "trainbisect", *command, variables=fresh))
    return Result(round(time.perf_counter() - start, 1), answer["measurements"], answer["changes"][0]["revision"])


def git_bisect(course: Course, folder: Path) -> Result:
    """It is spared the two ends, whose values it is told."""
    measure = _write_measure(course, folder)
    python, clone = folder / "venv/bin/python", folder / "clone"
    start = time.perf_counter()
    run(find_uv_bin(), "venv", "--seed", "--python", course.python, folder / "venv")
    run(find_uv_bin(), "pip", "install", "--python", python, "--no-deps", "--requirements", course.lock)
    run("git", "clone", "--shared", "--no-checkout", course.repo, clone)
    run("git", "checkout", course.bad, cwd=clone)
    run("git", "bisect", "start", course.bad, course.good, cwd=clone)
    # setuptools would otherwise pack the last commit's leftovers from build/.
    printed = run("git", "bisect", "run", "sh", "-c", 'git clean -xdfq && "$0" "$1"', python, measure, cwd=clone)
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
    falls = ["--invert"] if course.bad_value < course.good_value else []
    start = time.perf_counter()
    command = ("find", *falls, "--show-stderr", f"{course.good}..{course.bad}", "track_value")
    printed = run(sys.executable, "-m", "asv", *command, cwd=folder, variables=own)
    named = re.findall(r"Greatest \w+ found: (\w+)", printed)[-1]
    return _result(start, folder, run("git", "rev-parse", named, cwd=course.repo).strip())


def _write_measure(course: Course, folder: Path) -> Path:
    (folder / "runs").touch()
    (folder / "benchmarks").mkdir()
    (folder / "benchmarks/__init__.py").touch()
    fields = {"runs": str(folder / "runs"), "script": str(course.script), "metric": course.metric}
    (folder / "benchmarks/measure.py").write_text(
        MEASURE.format(good=course.good_value, bad=course.bad_value, **fields)
    )
    return folder / "benchmarks/measure.py"


def _result(start: float, folder: Path, answer: str) -> Result:
    return Result(round(time.perf_counter() - start, 1), len((folder / "runs").read_text()), answer)

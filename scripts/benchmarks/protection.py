"""What a run's own copy of the file system adds to the run, and to a training step of 20 ms."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trainbisect.config.folders import cache_folder
from trainbisect.config.installed import PROBE
from trainbisect.runner import process
from trainbisect.runner.protection import isolation
from trainbisect.runner.protection.scratch import scratch_folder
from trainbisect_probe.isolation.view import LANDLOCK, MOUNTS, PYTHON

LIMITS = {"seconds_a_run": 0.2, "percent_of_a_step": 1}
STEP_SECONDS = 0.02
# Only this part of the probe is started, so that nothing else is measured.
ADAPT = f"""
import json, os, sys
if "VIEW" in os.environ:
    sys.path.append({str(PROBE.parent)!r})
    from trainbisect_probe.isolation.entering import adapt_python
    from trainbisect_probe.isolation.view import View
    adapt_python(View(**json.loads(os.environ["VIEW"])))
"""
RUN = "import {module}\nopen('out/' + ('model' if 'VIEW' in os.environ else 'other'), 'w').write('new')"
# Two processes take turns at each step, so that both meet the same machine.
STEPS = """
import time
mine, other, result, files = sys.argv[1:]
wait, go = (os.open(each, os.O_RDWR) for each in (mine, other))
seconds = []
for step in range(400):
    os.read(wait, 1)
    start = time.perf_counter()
    for number in range(int(files)):
        with open(f"data/{(step * int(files) + number) % 1000}", "rb") as file:
            file.read()
    sum(each * each for each in range(20_000))
    seconds.append(time.perf_counter() - start)
    os.write(go, b".")
json.dump(seconds, open(result, "w"))
"""


def run(protection: str | None, folder: Path, words: list[str], shared: list[Path]) -> float:
    """The seconds from before its folders are made until after they are removed."""
    start = time.perf_counter()
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    variables["PYTHONPYCACHEPREFIX"] = str(cache_folder() / "bytecode" / "by-path")
    if protection is None:
        subprocess.run(words, cwd=folder, env=variables, check=True)
        return time.perf_counter() - start
    with scratch_folder(cache_folder()) as scratch:
        view = isolation.view_for(cache_folder(), folder, scratch, shared, []).replaced(protection=protection)
        variables["VIEW"] = json.dumps(vars(view))
        if process.run(process.ProcessSpec(tuple(words), variables, view, scratch / "log")).code:
            sys.exit((scratch / "log").read_text())
    return time.perf_counter() - start


def added_to_a_run(protection: str, folder: Path, python: str, module: str, pairs: int) -> float:
    words = [python, "-c", ADAPT + RUN.format(module=module)]
    # Both of a pair run at once, so that a machine whose speed wanders slows them alike.
    with ThreadPoolExecutor() as pool:
        seconds = [
            list(pool.map(lambda kind: run(kind, folder, words, []), (None, protection))) for _ in range(pairs + 1)
        ]
    return statistics.median(new - old for old, new in seconds[1:])  # the first pair fills the caches


def added_to_a_step(protection: str, folder: Path, python: str, files: int) -> float:
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        plain, protected = turns = [Path(name, each) for each in ("plain", "protected")]
        for turn in turns:
            os.mkfifo(turn)
        held = [os.open(turn, os.O_RDWR) for turn in turns]
        os.write(held[0], b".")
        sides = ((None, plain, protected), (protection, protected, plain))
        words = [
            [python, "-c", ADAPT + STEPS, str(mine), str(other), f"{mine}.json", str(files)] for _, mine, other in sides
        ]
        list(pool.map(run, (None, protection), [folder] * 2, words, [[Path(name)]] * 2))
        before, after = (json.loads(Path(f"{turn}.json").read_text()) for turn in turns)
    return 100 * statistics.median(new - old for old, new in zip(before, after, strict=True)) / STEP_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter of the runs")
    parser.add_argument("--module", default="numpy", help="what each run imports, such as torch")
    parser.add_argument("--files", type=int, default=1_000_000, help="in the data folder; 1,000 or more")
    parser.add_argument("--pairs", type=int, default=21, help="of runs, with and without")
    options = parser.parse_args()
    figures = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for each in ("data", "out"):
            (folder / each).mkdir()
        (folder / "out/model").touch()
        for number in range(options.files):
            (folder / "data" / str(number)).write_bytes(bytes(4096 if number < 1000 else 0))
        kinds = (MOUNTS, LANDLOCK, PYTHON)
        for kind in kinds[kinds.index(isolation.protection(cache_folder(), folder)) :]:
            figures[kind] = {
                "seconds_a_run": round(added_to_a_run(kind, folder, options.python, options.module, options.pairs), 3),
                "percent_of_a_step": round(added_to_a_step(kind, folder, options.python, 0), 2),
                "percent_of_a_step_that_opens_32_files": round(added_to_a_step(kind, folder, options.python, 32), 2),
            }
    print(json.dumps(figures, indent=1))
    return int(any(each[name] >= limit for each in figures.values() for name, limit in LIMITS.items()))


if __name__ == "__main__":
    sys.exit(main())

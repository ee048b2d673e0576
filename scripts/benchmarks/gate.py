"""The time that `trainbisect compare` takes to settle a 15% slowdown of `mlm`, and no change, warm and cold."""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from contestants import run
from self_compare import neighbours
from speed import IDENTITY, history_of_releases

# Each step spins for so long that 15% fewer fit into a second.
SLOWER = """
_plain_step = Trainer.training_step

def _slower_step(self, *arguments):
    now = time.perf_counter()
    until = now + (1 / 0.85 - 1) * (now - getattr(self, "_spun_until", now))
    while time.perf_counter() < until:
        pass
    self._spun_until = time.perf_counter()
    return _plain_step(self, *arguments)

Trainer.training_step = _slower_step
"""
MACHINES = {"quiet": 0, "busy": 1}  # with the number of cores that are kept busy
HEADS = {"no change": ("HEAD~1", "no-regression"), "15% slower": ("HEAD", "regression")}


def make_history(repo: Path) -> None:
    history_of_releases(repo, ("4.24.0", "4.25.1"))
    for edit in ("# Nothing changes.\n", SLOWER):
        with (repo / "src/transformers/trainer.py").open("a") as file:
            file.write(edit)
        run("git", *IDENTITY, "commit", "--all", "--message", "Edit the Trainer", cwd=repo)


def compare(repo: Path, head: str, *flags: str) -> dict:
    command = ["compare", "HEAD~2", head, "--repo", repo, "--bench", "mlm", "--json", "--no-save", *flags]
    finished = subprocess.run([sys.executable, "-m", "trainbisect", *command], capture_output=True, text=True)
    return json.loads(finished.stdout) if finished.stdout else sys.exit(finished.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is their median")
    parser.add_argument("--machine", choices=MACHINES, help="only this one")
    parser.add_argument("--without-cold", action="store_true")
    options, wrong = parser.parse_args(), 0
    machines = [options.machine] if options.machine else MACHINES
    starts = [[]] if options.without_cold else [[], ["--cold"]]
    with tempfile.TemporaryDirectory() as folder:
        make_history(repo := Path(folder))
        run(sys.executable, "-m", "trainbisect", "metrics", "HEAD~2", "--repo", repo, "--bench", "mlm")  # installs
        for machine, flags, (case, (head, right)) in itertools.product(machines, starts, HEADS.items()):
            with neighbours(MACHINES[machine]):
                reports = [compare(repo, head, *flags) for _ in range(options.rounds)]
            seconds, runs = (statistics.median(each[key] for each in reports) for key in ("seconds", "measurements"))
            verdicts = [each["verdict"] for each in reports]
            wrong += sum(verdict != right for verdict in verdicts)
            label = f"{machine:<7}{case:<12}{'cold' if flags else 'warm':<6}"
            print(f"{label}{seconds:>5.0f} s{runs:>5g} runs  {' '.join(verdicts)}", flush=True)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())

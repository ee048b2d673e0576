"""What the probe adds to a training step of 20 ms, and whether it changes any loss."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

LOOP = Path(__file__).with_name("probe_loop.py")
KINDS = ("loader", "no_loader", "scaler")
STEP_US = 20_000
LIMIT_PERCENT = 1


def environment(python: str | None, folder: str) -> list[str]:
    if python:
        return ["--python", python]
    Path(folder, "empty.py").touch()
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
    for words in (["init"], ["add", "."], ["commit", "--message", "Start"]):
        subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)
    return ["--repo", folder, "--with", "torch==2.13.0", "--with", "numpy"]


def measure(options: list[str], kind: str, steps: int) -> dict[str, float]:
    # The loop starts the probe itself, in one of its two processes.
    held_back = 'PROBE_REQUEST=$TRAINBISECT_PROBE exec env -u TRAINBISECT_PROBE python "$0" "$@"'
    # A run at a revision must use it, and the loop ignores that argument.
    command = ["sh", "-c", held_back, str(LOOP), kind, str(steps), *["{source}"] * ("--repo" in options)]
    tool = [sys.executable, "-m", "trainbisect", "metrics", "--json", *options, "--", *command]
    done = subprocess.run(tool, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    metrics = {each["metric"]: each["value"] for each in json.loads(done.stdout)["metrics"]}
    if "samples_per_second" not in metrics:
        sys.exit(f"error: the probe did not follow the loop with {kind}")
    added = metrics["added_us"]
    return {"added_us": added, "percent": round(100 * added / STEP_US, 2), "same_losses": metrics["same_losses"] == 1}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="an interpreter with torch 2.3 or later; otherwise one is installed")
    parser.add_argument("--steps", type=int, default=300, help="with the probe, and as many without it")
    options = parser.parse_args()
    if options.steps < 1:
        parser.error("--steps must be 1 or more")
    with tempfile.TemporaryDirectory() as folder:
        flags = environment(options.python, folder)
        figures = {kind: measure(flags, kind, options.steps) for kind in KINDS}
    print(json.dumps(figures, indent=1))
    return int(any(each["percent"] >= LIMIT_PERCENT or not each["same_losses"] for each in figures.values()))


if __name__ == "__main__":
    sys.exit(main())

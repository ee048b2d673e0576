"""What the probe adds to a training step of 20 ms, and whether it changes any loss."""

import argparse
import json
import statistics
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


def run(options: list[str], kind: str, probed: bool) -> dict[str, float]:
    command = [*([] if probed else ["env", "-u", "TRAINBISECT_PROBE"]), "python", str(LOOP), kind]
    # A run at a revision must use it, and the script ignores this argument.
    command += ["{source}"] * ("--repo" in options)
    tool = [sys.executable, "-m", "trainbisect", "metrics", "--json", *options, "--", *command]
    done = subprocess.run(tool, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    metrics = {each["metric"]: each["value"] for each in json.loads(done.stdout)["metrics"]}
    if ("samples_per_second" in metrics) != probed:
        sys.exit(f"error: the probe {'missed' if probed else 'saw'} the loop with {kind}")
    return metrics


def measure(options: list[str], kind: str, rounds: int) -> dict[str, float]:
    pairs = []
    for turn in range(rounds):
        order = (False, True) if turn % 2 else (True, False)
        pairs.append({probed: run(options, kind, probed) for probed in order})
    added = statistics.median(pair[True]["rest_us"] - pair[False]["rest_us"] for pair in pairs)
    same = len({each["checksum"] for pair in pairs for each in pair.values()}) == 1
    return {"added_us": round(added), "percent": round(100 * added / STEP_US, 2), "same_losses": same}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", help="an interpreter with torch 2.3 or later; otherwise one is installed")
    parser.add_argument("--rounds", type=int, default=5, help="pairs of runs, with and without the probe")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    with tempfile.TemporaryDirectory() as folder:
        flags = environment(options.python, folder)
        figures = {kind: measure(flags, kind, options.rounds) for kind in KINDS}
    print(json.dumps(figures, indent=1))
    return int(any(each["percent"] >= LIMIT_PERCENT or not each["same_losses"] for each in figures.values()))


if __name__ == "__main__":
    sys.exit(main())

"""How often `trainbisect explain` of a revision against itself reports a hotspot, and how long it takes."""

import argparse
import json
import statistics
import subprocess
import sys
import time

from self_compare import neighbours

MOST_PLAIN_RUNS = 3  # for each side


def timed(*arguments: str) -> tuple[float, dict]:
    start = time.monotonic()
    command = [sys.executable, "-m", "trainbisect", arguments[0], "--json", *arguments[1:]]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        sys.exit(finished.stderr)
    return time.monotonic() - start, json.loads(finished.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--neighbours", type=int, default=1, help="busy processes")
    parser.add_argument("revision", nargs="?", default="4.25.1")
    parser.add_argument("workload", nargs=argparse.REMAINDER, help="as for explain  [default: --bench mlm]")
    arguments = parser.parse_args()
    revision, workload = arguments.revision, arguments.workload or ["--bench", "mlm"]
    alarms, seconds = 0, []
    with neighbours(arguments.neighbours):
        runs = [timed("metrics", revision, *workload)[1] for _ in range(4)][1:]  # the first compiles bytecode
        plain = statistics.median(
            each["value"] for run in runs for each in run["metrics"] if each["metric"] == "wall_seconds"
        )
        for trial in range(1, arguments.trials + 1):
            took, report = timed("explain", revision, revision, *workload)
            found = [each["function"] for each in (*report["hotspots"], *report["allocations"])]
            found += [each["summary"] for each in report["differences"]]
            alarms += bool(found)
            seconds.append(took)
            print(f"{trial:>3}  {took:>4.0f} s  {report['watched'].rpartition('; ')[2]}  {found or ''}", flush=True)
    cost = statistics.median(seconds) / 2 / plain
    print(f"{alarms} of {arguments.trials} trials reported something")
    print(f"a plain run takes {plain:.1f} s, and explain {cost:.1f} times that for each side (median)")
    return int(alarms > 0 or (not arguments.neighbours and cost > MOST_PLAIN_RUNS))


if __name__ == "__main__":
    sys.exit(main())

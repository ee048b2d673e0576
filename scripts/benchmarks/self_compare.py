"""How often `trainbisect compare` of a revision with itself raises an alarm, in real runs beside a busy core."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

# A gate that often cannot decide gets switched off, just as one that cries wolf does.
LEAST_SHARE_PASSED = 0.9
# It works and rests for random spells of up to a few runs' length: a steady load would slow both sides alike.
NEIGHBOUR = """
import random, time
random.seed(0)
while True:
    until = time.monotonic() + random.uniform(2, 20)
    while time.monotonic() < until:
        sum(bytearray(2**22))
    time.sleep(random.uniform(0, 4))
"""


@contextmanager
def neighbours(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def compare_with_itself(release: str) -> dict:
    command = [sys.executable, "-m", "trainbisect", "compare", release, release, "--bench", "mlm", "--json"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if not finished.stdout:
        sys.exit(finished.stderr)
    return json.loads(finished.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--release", default="4.25.1")
    parser.add_argument("--neighbours", type=int, default=1, help="busy processes; 0 where the machine is busy anyway")
    arguments = parser.parse_args()
    reports = []
    with neighbours(arguments.neighbours):
        for trial in range(1, arguments.trials + 1):
            reports.append(report := compare_with_itself(arguments.release))
            speed = next(each for each in report["metrics"] if each["metric"] == "samples_per_second")
            print(
                f"{trial:>3}  {report['verdict']:<13}  {report['measurements']:>3} runs  {report['seconds']:>4.0f} s"
                f"  samples/s {speed['change'] or 0:+.1%}  load {os.getloadavg()[0]:.1f}",
                flush=True,
            )
    verdicts = Counter(report["verdict"] for report in reports)
    runs = [report["measurements"] for report in reports]
    print(
        f"{verdicts['regression']} alarms, {verdicts['no-regression']} passes and {verdicts['inconclusive']} "
        f"inconclusive in {len(reports)} trials; median {statistics.median(runs):g} runs, most {max(runs)}"
    )
    return int(verdicts["regression"] > 0 or verdicts["no-regression"] < LEAST_SHARE_PASSED * len(reports))


if __name__ == "__main__":
    sys.exit(main())

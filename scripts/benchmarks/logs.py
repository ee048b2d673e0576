"""How the time to read a log grows with its size. Exits 1 if ten times the log costs more than twelve times the time.

It counts CPU time, and takes the least of several turns, so that a busy machine matters little.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from trainbisect.workloads.logs.reader import read_metrics
from trainbisect.workloads.logs.steps import lines_of_step

GROWTH_LIMIT = 12
# Short timings scatter the most, so a log that is quick to read gets more turns.
LEAST_SECONDS = 3
# The nth piece of each log.
SHAPES: dict[str, Callable[[int], str]] = {
    "nanoGPT": lambda n: f"iter {n}: loss {9 / (n + 1):.4f}, time {60 + n % 17}.26ms, mfu 31.20%\n",
    "the Trainer": lambda n: f"{{'loss': {9 / (n + 1):.4f}, 'grad_norm': 1.{n}, 'epoch': {n / 100}}}\n",
    "a progress bar": lambda n: f"\rEpoch 0: {n % 100}%|██  | {n}/9999999 [00:01<00:09, 2{n % 90}.45it/s, loss=0.{n}]",
    "sentences": lambda n: f"Loaded shard {n} of the data, and found nothing wrong with it.\n",
    "ever new names": lambda n: f"layer{n}_loss {n}.5 | time{n}: {n} ms\n",
    "an endless configuration": lambda n: f"  option{n}: {n}\n" if n else "Config:\n",
    "one line of pairs": lambda n: f"step {n} loss {n}.5 acc=0.{n} {n} tok/s ",
    "one line of JSON": lambda n: f'{{"config":{{"lr":{n}}},"loss":{n}.5}},',
    "one line of numbers": lambda n: f"{n}.5 ",
    "one line of digits": lambda n: "1234567890" if n else "loss: ",
    "one line of letters": lambda n: "config" if n else "loss: 1 ",
    "one line of spaces": lambda n: " " * 1000 if n else "loss 1 step",
    "one line of open brackets": lambda n: f"args={{'a':({n} [",
    "one line of a path": lambda n: f"/epoch={n}",
    "one line of escapes": lambda n: f"\x1b[{n};\x1b]",
}


def write_log(path: Path, shape: Callable[[int], str], size: int) -> Path:
    with path.open("wb") as file:
        for n in count():
            if file.tell() >= size:
                break
            file.write(shape(n).encode())
    return path


def seconds_to_read(log: Path, times: int = 1) -> float:
    """The whole of it, and then one step, as for `--metric loss@10`."""
    start = time.process_time()
    for _ in range(times):
        with log.open("rb") as file:
            read_metrics(iter(partial(file.read, 2**20), b""))
        read_metrics(lines_of_step(log, 10))
    return (time.process_time() - start) / times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    # Enough for the smaller log, too, to have more names than the reader caches.
    parser.add_argument("--kilobytes", type=int, default=150, help="the size of the smaller log")
    parser.add_argument("--turns", type=int, default=5, help="timings of each log; the quickest counts")
    options = parser.parse_args()
    worst = 0.0
    print(f"{'log':<28}{'small':>9}{'10 times':>10}{'growth':>8}{'MB/s':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in SHAPES.items():
            small, large = (write_log(Path(folder, str(n)), shape, n * options.kilobytes * 1000) for n in (1, 10))
            # The small log is read ten times, so that both timings are as long and meet the same disturbances.
            turns: list[tuple[float, float]] = []
            while len(turns) < options.turns or sum(seconds for _, seconds in turns) < LEAST_SECONDS:
                turns.append((seconds_to_read(small, 10), seconds_to_read(large)))
            short, long = map(min, zip(*turns, strict=True))
            worst = max(worst, long / short)
            print(f"{name:<28}{short:>8.3f}s{long:>9.3f}s{long / short:>8.1f}{options.kilobytes / 100 / long:>7.1f}")
    print(f"the largest growth is {worst:.1f}, and the limit {GROWTH_LIMIT}")
    return int(worst > GROWTH_LIMIT)


if __name__ == "__main__":
    sys.exit(main())

import json
import re
import sys

import pytest

from tests.command_line import find, only_change, trainbisect

# It waits until the tool's looks at it are far apart, and ends as soon as it has reached its peak.
LATE_PEAK = """\
import time, toy
time.sleep(0.7)
len(b"x" * 16 * 2**20)
print("own_peak_kb =", open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def test_peak_memory_covers_child_processes(toy, desk):
    toy.filler(2)
    culprit = toy.value(300)
    child = "import time, toy; block = b'x' * int(toy.VALUE * 2**20); time.sleep(0.3)"
    (desk / "bench.py").write_text(f"import subprocess\nsubprocess.run(['python', '-c', {child!r}], check=True)")
    change = only_change(find(*toy.range, "--metric", "peak_memory_bytes", "--", "python", "bench.py"))
    assert change["revision"] == culprit
    assert change["after"] - change["before"] == pytest.approx(299 * 2**20, rel=0.2)
    shown = trainbisect("show", json.loads(trainbisect("list", "--json").stdout)[0]["id"]).stdout
    assert re.search(r"peak_memory_bytes [\d.]+ MiB → [\d.]+ MiB", shown)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps a process's own peak")
def test_a_small_peak_in_the_last_moment_of_a_run_is_counted(toy, desk):
    (desk / "bench.py").write_text(LATE_PEAK)
    done = trainbisect("metrics", "main", "--repo", toy, "--json", "--", "python", "bench.py")
    values = {each["metric"]: each["value"] for each in json.loads(done.stdout)["metrics"]}
    assert values["peak_memory_bytes"] == pytest.approx(values["own_peak_kb"] * 1024, rel=0.05)

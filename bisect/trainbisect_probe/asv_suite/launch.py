"""The program that the tool starts: `launch.py REQUEST`. It starts itself again for each stage of a run.

As in asv, `setup_cache` has a process of its own, so that what it allocates or warms up is not measured. The benchmark
is never the first process either: the kernel starts that one's peak memory from the tool's.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from trainbisect_probe.asv_suite import stages

_SIGNALLED = 128  # how a shell passes a signal on


def supervise(request_file: str) -> int:
    request = json.loads(Path(request_file).read_text(encoding="utf-8"))
    answer = Path(request["answer"])
    for stage in stages.STAGES:
        code = subprocess.call([sys.executable, __file__, request_file, stage], cwd=request["folder"])
        said = json.loads(answer.read_text(encoding="utf-8") or "{}") if answer.exists() else {}
        if code == -signal.SIGALRM and "limit" in said:
            answer.write_text(json.dumps({**said, "timed_out": True}), encoding="utf-8")
            return 0
        if code != 0:
            return _SIGNALLED - code if code < 0 else code
        if not said.get("cached"):
            break
    return 0


if __name__ == "__main__":
    if os.path.realpath(sys.path[0]) == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]  # these modules must not stand in for the project's
    if len(sys.argv) == 2:
        sys.exit(supervise(sys.argv[1]))
    stages.perform(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")), sys.argv[2])

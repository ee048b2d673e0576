"""Shortcuts are taken only for runs of half a second or more, so here a dependency takes that long to import."""

import pytest

from tests.command_line import FEW_RUNS
from tests.indexes import serve_index, wheel

LIBRARIES = {
    "heavy.py": "import os, time\ntime.sleep(0.5)\nIMPORTED_IN, THREADS = os.getpid(), int(os.getenv('THREADS', 1))\n",
    "extra.py": "import os\nIMPORTED_IN = os.getpid()\n",
    "locking.py": "import fcntl\nFILE = open(__file__)\nfcntl.flock(FILE, fcntl.LOCK_EX)\n",
    "heavy-1.0.dist-info/entry_points.txt": "[console_scripts]\nlaunch = launcher:main\n",
    "launcher.py": """
import heavy, os, subprocess, sys
def main():
    open('launches', 'a').write('cold\\n' if heavy.IMPORTED_IN == os.getpid() else 'warm\\n')
    return subprocess.call([sys.executable, *sys.argv[1:]])
""",
}


@pytest.fixture
def heavy(toy):
    toy.start = toy.code("def value():\n    return 1.0")
    with serve_index(wheel("heavy", "1.0", LIBRARIES)) as index:
        yield ("--index-url", index.url, "--with", "heavy", *FEW_RUNS)

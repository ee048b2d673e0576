"""A checkpoint that the script resumes from must not pass for "no change"."""

import sys

from tests.command_line import assert_refused
from tests.end_to_end.harm.conftest import ALL, contents, on
from tests.repos import write_files
from tests.toys import LOSS

RESUMES = """
import glob, os, toy
found = glob.glob('out/checkpoint-*')
loss = open(found[0] + '/state.bin').read() if found else toy.VALUE
if not found:
    os.makedirs('out/checkpoint-20')
    open('out/checkpoint-20/state.bin', 'w').write(str(loss))
print('loss =', loss)
"""


@on(ALL)
def test_a_finished_training_that_is_resumed_passes_no_gate(machine, toy, desk):
    toy.value(2.5)
    write_files(desk, {"bench.py": RESUMES, "out/checkpoint-9000/state.bin": "1.0"})
    before = contents(desk)
    done = machine.run("compare", toy.start, "main", "--repo", toy.path, "--python", sys.executable, *LOSS)
    assert_refused(done, "out/checkpoint-9000/state.bin")
    assert contents(desk) == before

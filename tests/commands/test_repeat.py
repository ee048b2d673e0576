import shlex

import pytest

from trainbisect.cli import find
from trainbisect.commands.repeat import find_command

EVERY_FLAG_OF_THE_ANSWER = (
    "v1..v2 --repo . --package toy --bench fit --asv time_fit --device cuda --param rank=8 --max-steps 3"
    " --stop-after-steps 30 --allow-write a --allow-write b --allow-output-dir --allow-trackers --pattern 'a b'"
    " --metrics-file m.json --index-url http://localhost/simple --python py --with torch --cold --timeout 60 --jobs 2"
    " --ray local --offline --metric loss --lower-is-better --confidence 0.95 --min-effect 7% --hunks"
    " -- python train.py --cold"
)


def request_of(line):
    flags = find.command.make_context("find", shlex.split(line)).params
    return find.request_from(flags.pop("ends"), flags)


@pytest.mark.parametrize(
    "line", [EVERY_FLAG_OF_THE_ANSWER, "v1..v2 --bench mlm", "--good-env a --bad-env b -- python train.py"]
)
def test_a_repeated_command_is_the_one_that_was_typed(line):
    assert find_command(request_of(line)) == f"trainbisect find {line}"


def test_flags_that_only_change_the_effort_are_not_repeated():
    request = request_of("v1..v2 --fresh --max-measurements 9 --no-explain --max-hunk-runs 3 --confidence 99%")
    assert (request.explain, request.max_hunk_runs, request.options.run.fresh) == (False, 3, True)
    assert find_command(request) == "trainbisect find v1..v2"

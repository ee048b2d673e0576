import pytest

from tests.command_line import PROGRAM, assert_refused, trainbisect
from tests.toys import LOSS


@pytest.mark.parametrize("given", ["revisions", "values"])
def test_git_bisect_run_finds_the_culprit_through_check(toy, desk, given):
    toy.filler(3)
    toy.code("VALUE = (")
    toy.value(1.0)
    culprit = toy.step(before=1, after=2)
    like, unlike = (toy.start, toy.head) if given == "revisions" else ("1", "2.5")
    toy.git("bisect", "start", "main", toy.start)
    check = ("check", "--like", like, "--unlike", unlike, "--metric", "loss", "--", "python", desk / "bench.py")
    assert f"{culprit} is the first bad commit" in toy.git("bisect", "run", *PROGRAM, *check)


def test_a_broken_commit_is_skipped(toy):
    broken = toy.code("VALUE = (")
    bad = toy.value(2.5)
    toy.git("checkout", broken)
    assert trainbisect("check", "--like", toy.start, "--unlike", bad, "--repo", toy.path, *LOSS).returncode == 125


def test_an_error_stops_git_bisect_and_never_counts_as_bad(toy):
    done = trainbisect("check", "--like", "nowhere", "--unlike", "main", "--repo", toy.path, *LOSS)
    assert_refused(done, "nowhere", status=128)
    assert trainbisect("check", "--no-such-flag").returncode == 128


def test_doctor_covers_devices_interpreters_noise_and_disk(desk):
    done = trainbisect("doctor", variables={"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 0
    for words in ("xla-cpu", "nvidia-smi shows no GPU", "python", "varies by", "GiB free"):
        assert words in done.stdout

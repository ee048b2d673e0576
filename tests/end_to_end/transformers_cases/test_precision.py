"""Real half-precision failures in transformers, found through the command line.

Those that run by default need no build of torch but the two that the other tests use.
"""

import math
import subprocess

import pytest

from tests.command_line import find, only_change
from tests.planted import commit_release
from tests.repos import Repo

pytestmark = pytest.mark.torch
slow = pytest.mark.slow

MASK = "--bench attention-mask --precision fp32 --metric loss"
XLNET = "--bench half-parity --model xlnet --precision fp16 --metric max_error"
OVERFLOW = "--bench attention-overflow --precision fp16 --metric nonfinite_share"
ONNX = "--bench onnx-dtypes --precision fp16 --metric mixed_matmuls"

# The kind of change, the value before and the value after.
LOSS_BECOMES_NAN = ("regression", pytest.approx(math.log(2), abs=1), "nan")
CRASH_IS_FIXED = ("improvement", "failed", pytest.approx(0.005, abs=0.0049))
OVERFLOW_IS_FIXED = ("improvement", 1, 0)


def search(span, flags, *source):
    return find(span, *source, *flags.split(), "--device", "cpu", "--no-explain")


def what_changed(change):
    return change["kind"], change["before"], change["after"]


def test_among_commits_that_hold_real_releases_the_one_that_made_the_loss_nan_is_named(tmp_path):
    repo = Repo(tmp_path / "repo")
    commits = {version: commit_release(repo, version) for version in ("4.20.0", "4.20.1", "4.21.0", "4.21.1")}
    change = only_change(search(f"{commits['4.20.0']}..main", MASK, "--repo", repo))
    assert (change["revision"], what_changed(change)) == (commits["4.21.0"], LOSS_BECOMES_NAN)


@slow
@pytest.mark.parametrize(
    ("span", "flags", "release", "expected"),
    [
        pytest.param("4.30.1..4.32.0", OVERFLOW, "4.31.0", OVERFLOW_IS_FIXED, id="overflow"),
        pytest.param("3.0.2..3.1.0", XLNET, "3.1.0", CRASH_IS_FIXED, id="xlnet"),
    ],
)
def test_the_release_is_named(span, flags, release, expected):
    change = only_change(search(span, flags))
    assert (change["revision"], what_changed(change)) == (release, expected)


@slow
@pytest.mark.parametrize(
    ("span", "flags", "commit", "expected"),
    [
        pytest.param("f6ad0e055..afb71b672", MASK, "d3cb28886", LOSS_BECOMES_NAN, id="mask"),
        pytest.param("ece0903e1..3242e4d94", XLNET, "953958372", CRASH_IS_FIXED, id="xlnet"),
        pytest.param("c9cf33777..c003c8cb5", OVERFLOW, "3e142cb0f", OVERFLOW_IS_FIXED, id="overflow"),
        pytest.param("e318cda9e..2ab790e82", ONNX, "d53dffec6", ("regression", 0, 4), id="onnx-broken"),
        pytest.param("153d1361c..f1a6df321", ONNX, "86d0b26d6", ("improvement", 4, 0), id="onnx-fixed"),
    ],
)
def test_the_commit_is_named_among_150_or_more(transformers_repo, span, flags, commit, expected):
    count = subprocess.check_output(["git", "-C", transformers_repo, "rev-list", "--count", "--first-parent", span])
    assert int(count) >= 150
    change = only_change(search(span, flags, "--repo", transformers_repo))
    assert (change["revision"][:9], what_changed(change)) == (commit, expected)


@slow
def test_the_mask_gives_nan_through_the_real_ortmodule_too():
    """The first time, this compiles ORTModule's C++ extensions, which takes minutes."""
    answer = search("4.20.1..4.21.0", f"{MASK} --runtime ort")
    change = only_change(answer)
    assert (change["revision"], what_changed(change)) == ("4.21.0", LOSS_BECOMES_NAN)
    assert all("onnxruntime-training-cpu" in each["packages"] for each in answer["environments"])

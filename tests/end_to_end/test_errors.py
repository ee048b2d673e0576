import socket

import pytest

from tests.command_line import assert_refused, trainbisect
from tests.indexes import serve_index, wheel
from tests.toys import LOSS


@pytest.mark.parametrize(
    ("ends", "words"),
    [("nowhere..main", "nowhere"), ("main..main~2", "main~2..main"), ("main..main", "main"), ("main", "GOOD..BAD")],
)
def test_a_bad_range_is_refused(toy, ends, words):
    toy.step()
    assert_refused(trainbisect("find", ends, "--repo", toy.path, *LOSS), words)


def test_a_shallow_clone_is_refused(toy, tmp_path):
    toy.step()
    toy.git("clone", "--depth=2", f"file://{toy.path}", tmp_path / "shallow")
    assert_refused(trainbisect("find", f"{toy.start}..main", "--repo", tmp_path / "shallow", *LOSS), "--unshallow")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--bench", "mml"], "mlm"),
        (["--bench", "mlm", "--device", "cuda"], "NVIDIA GPU"),
        (["--bench", "mlm", "--device", "xla-gpu"], "NVIDIA GPU"),
        (["--bench", "mlm", "--device", "tpu"], "xla-cpu"),
        (["--bench", "mlm", "--metric", "sample_per_second"], "--metric samples_per_second"),
        (["--bench", "mlm", "--precision", "bf16", "--metric", "loss_scale"], "--precision fp16"),
        ([], "nothing to measure"),
        (["--bench", "mlm", "--", "python"], "two things"),
        (["--device", "xla-cpu", "--", "python"], "belongs to --bench"),
        (["--with", "not a requirement", "--", "python"], "not a requirement"),
        (["--python", "/nowhere/python", "--", "python"], "/nowhere/python"),
        (["--markdown", "bench.py/report.md", "--", "python"], "cannot be written"),
        (["--", "no-such-program"], "no-such-program"),
        (["--metric", "los", "--", "python", "bench.py"], "--metric loss"),
        (["--", "python", "-c", "print('loss = 1')"], "never imported toy"),
        (["--", "python", "-c", "import toy, absent_module"], "--with"),
        (["--", "python", "-c", "import toy; 1 / 0"], "ZeroDivisionError"),
        (["--metric", "loss", "--", "python", "-c", "import toy; print('loss = 1,5')"], "ambiguous"),
    ],
)
def test_a_bad_workload_is_refused(toy, arguments, words):
    toy.value(2.5)
    assert_refused(trainbisect("find", *toy.range, *arguments, variables={"CUDA_VISIBLE_DEVICES": ""}), words)


def test_an_unreachable_index_is_named_without_its_password(toy):
    toy.value(2.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        index = ("--index-url", f"http://user:hunter2@127.0.0.1:{closed.getsockname()[1]}/simple")
        for source in (["1.0..2.0", "--package", "toy"], [*toy.range, "--with", "six"]):
            done = trainbisect("find", *source, *index, *LOSS, variables={"UV_HTTP_RETRIES": "0"})
            assert_refused(done, "127.0.0.1", "reach")
            assert "hunter2" not in done.stderr


def test_a_failed_resolution_gives_uv_s_reason(toy):
    toy.value(2.5)
    with serve_index(wheel("left", "1.0", requires=["right>=2"]), wheel("right", "1.0")) as index:
        done = trainbisect("find", *toy.range, "--index-url", index.url, "--with", "left", *LOSS)
    assert_refused(done, "cannot be resolved", "right>=2", "--with")


@pytest.mark.usefixtures("writable")
def test_a_script_that_is_edited_during_the_search_stops_it(toy, desk):
    toy.step()
    (desk / "bench.py").write_text("import os, toy\nprint('loss =', toy.VALUE)\nos.system('echo >> bench.py')\n")
    assert_refused(trainbisect("find", *toy.range, *LOSS), "bench.py changed")

import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.command_line import FEW_RUNS, assert_refused, find, trainbisect
from tests.indexes import serve_index, wheel
from tests.repos import write_files
from tests.toys import LOSS

TOKEN = "hf_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF2h"


def texts_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """The user's own, with no package."""
    venv = tmp_path_factory.mktemp("venv")
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--no-project", "--python", sys.executable, venv], check=True)
    return venv / "bin/python"


@pytest.fixture
def elsewhere(tmp_path):
    """Runs a copy of the folder as a maintainer would, with uv and no trainbisect. Returns the results."""

    def run(folder, **variables):
        place = tmp_path / "a maintainer's machine"
        shutil.copytree(folder, place / "repro")
        for name in ("bin", "tmp"):
            (place / name).mkdir()
        (place / "bin/uv").symlink_to(find_uv_bin())
        (place / f"bin/python3.{sys.version_info.minor}").symlink_to(os.path.realpath(sys.executable))
        before = texts_in(place / "repro")
        variables |= {"PATH": f"{place / 'bin'}:{os.defpath}", "HOME": str(place), "TMPDIR": str(place / "tmp")}
        variables["UV_OFFLINE"] = "1"
        done = subprocess.run(["sh", "repro/repro.sh"], cwd=place, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert texts_in(place / "repro") == before
        assert not list((place / "tmp").iterdir())
        return done.stdout.partition("== Results\n")[2].splitlines()

    return run


def test_a_private_commit_is_shown_elsewhere_with_no_secret_path_or_unread_file(toy, desk, tmp_path, python, elsewhere):
    parent = toy.commit("Plan", {"plans.txt": "unrelated"})
    culprit = toy.value(2.5, "Raise it")
    script = (
        "import os, sys, toy\n"
        "open('.env').read(), os.path.exists('big.bin') and open('big.bin').read(1)\n"
        "open(sys.argv[2] + '/model', 'w').write('new')\n"
        "print('val loss = 7')\n"
        "print('step 3, loss =', toy.VALUE * float(open(sys.argv[1]).read()) * int(os.environ['FACTOR']))\n"
        "print('step 3, val loss = 7')\n"
    )
    files = {"my script.py": script, ".env": f"HF_TOKEN={TOKEN}\n", "big.bin": "0" * 2**21, "out/model": "old"}
    write_files(desk, files)
    write_files(tmp_path, {"far away/it's $one": "2"})
    command = ("python", desk / "my script.py", tmp_path / "far away/it's $one", desk / "out", "--token", TOKEN)
    options = (f"{parent}..main", "--repo", toy, "--python", python, "--markdown", "found.md", "--repro", "repro")
    options += (*FEW_RUNS, "--hunks", "--metric", "loss")
    answer = find(*options, "--", *command, variables={"FACTOR": "3"})["repro"]

    expected = [f"good ({parent[:9]}): loss = 6", f"bad ({culprit[:9]}): loss = 15"]
    assert (answer["status"], answer["printed"]) == ("works", expected), answer
    assert [each["name"] for each in answer["left_out"]] == ["files/desk/.env", "files/desk/big.bin", "$SECRET_1"]
    assert (desk / "out/model").read_text() == "old"
    written = texts_in(desk / "repro")
    everything = "".join([*written, *written.values(), (desk / "found.md").read_text()]).replace("\\", "")
    for private in (TOKEN, tmp_path.name, str(tmp_path.parent), "unrelated"):
        assert private not in everything
    for part in (parent, culprit, "### System Info", "### Expected behavior", "+VALUE = 2.5", "big.bin"):
        assert part in written["REPORT.md"]
    (desk / "repro/files/desk/.env").touch()
    assert elsewhere(desk / "repro") == expected


def test_a_crash_in_a_clone_is_fetched_from_its_public_address(toy, desk, python, elsewhere):
    parent = toy.commit("Add a script", {"train.py": "import toy\nprint('loss =', toy.VALUE)\n"})
    culprit = toy.code("raise ValueError('no 3 of them')", "Check it (#12)")
    home = "https://github.com/example/toy"
    toy.git("remote", "add", "origin", "git@github.com:example/toy.git")
    toy.git("config", "uploadpack.allowAnySHA1InWant", "true")
    served = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.file://{toy}.insteadOf", "GIT_CONFIG_VALUE_0": home}
    options = (f"{parent}..main", "--repo", ".", *FEW_RUNS, "--repro", desk / "repro", "--markdown", desk / "found.md")
    done = trainbisect("find", *options, "--no-explain", "--", python, "train.py", cwd=toy.path, variables=served)

    assert "repro.sh works" in done.stdout, done.stdout + done.stderr
    written = texts_in(desk / "repro")
    assert sorted(written) == [".written.json", "REPORT.md", "bad.txt", "good.txt", "measure.py", "repro.sh"]
    for report in (written["REPORT.md"], (desk / "found.md").read_text()):
        assert f"12]({home}/pull/12))" in report
        assert ".log" not in report
    assert elsewhere(desk / "repro", **served)[1] == f"bad ({culprit[:9]}): failed: ValueError: no 3 of them"


UPGRADE = ("--good-env", "old.txt", "--bad-env", "new.txt")


@pytest.mark.parametrize(
    ("history", "good", "bad"),
    [
        (("1.0..1.1", "--package", "lib"), 0, 1),
        pytest.param(UPGRADE, 0, 1, marks=pytest.mark.slow),
        pytest.param(UPGRADE, 1, 0, marks=pytest.mark.slow),  # a downgrade, whose culprit is an environment
    ],
)
def test_releases_are_pinned_and_no_index_is_named(desk, history, good, bad):
    files = [wheel("lib", f"1.{n}", {"lib.py": f"import aid\nV = {n + 1}"}, requires=["aid"]) for n in (0, 1)]
    script = "import json, lib\njson.dump({'eval': {'loss': lib.V}}, open('out.json', 'w'))"
    write_files(desk, {"old.txt": f"lib==1.{good}\naid==1.0", "new.txt": f"lib==1.{bad}\naid==1.0", "bench.py": script})
    with serve_index(*files, wheel("aid", "1.0"), password="me:sesame-open") as index:
        options = (*history, "--index-url", index.url.replace("//", "//me:sesame-open@"), "--metrics-file", "out.json")
        outputs = ("--repro", "repro", "--markdown", "found.md")
        answer = find(*options, *outputs, *FEW_RUNS, "--metric", "eval.loss", "--", "python", "bench.py")["repro"]
    assert answer["status"] == "works", answer
    assert [line.partition("): ")[2] for line in answer["printed"]] == [f"eval.loss = {n + 1}" for n in (good, bad)]
    written = texts_in(desk / "repro")
    assert [written["good.txt"], written["bad.txt"]] == [f"aid==1.0\nlib==1.{n}\n" for n in (good, bad)]
    for private in ("sesame", "127.0.0.1"):
        assert private not in "".join([*written.values(), (desk / "found.md").read_text()])


def test_a_script_that_needs_this_machine_is_not_said_to_work_and_harms_nothing(toy, desk, python):
    toy.value(2.5)
    write_files(desk, {"data": "1", "model": "old"})
    script = f"""\
import toy
open('{desk}/model', 'w').write('new')
print('loss =', toy.VALUE * int(open('{desk}/data').read()))
"""
    write_files(desk, {"bench.py": script})
    answer = find(*toy.range, *FEW_RUNS, "--python", python, "--repro", "repro", *LOSS)["repro"]
    assert answer["status"] == "unconfirmed"
    assert "read data by a path that only this machine has" in answer["reason"]
    assert (desk / "model").read_text() == "old"
    report = (desk / "repro/REPORT.md").read_text()
    assert "not known to work" in report
    assert str(desk) not in report


def test_a_folder_with_files_of_the_user_is_refused_before_the_search(toy, desk):
    write_files(desk, {"repro/REPORT.md": "mine"})
    done = trainbisect("find", *toy.range, "--repro", "repro", *LOSS)
    assert_refused(done, "REPORT.md", "new or empty folder")
    assert done.stderr.startswith("error: ")
    assert texts_in(desk / "repro") == {"REPORT.md": "mine"}

import shlex
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests import command_line
from tests.command_line import FEW_RUNS
from tests.end_to_end.users_scripts.toys import snapshot
from tests.indexes import serve_index, wheel
from tests.repos import write_files

pytestmark = pytest.mark.usefixtures("small_cache")

SCRIPT = {"train.py": "import lib, zed\nprint('loss =', lib.loss() + zed.EXTRA)"}
TRAIN = ("--metric", "loss", "--", "python", "train.py")
OLD = {"lib": "1.0", "core": "1.0", "aid": "1.0", "bit": "1.0", "zed": "1.0"}
NEW = {"lib": "1.4", "core": "2.0", "aid": "2.0", "bit": "2.0", "zed": "2.0"}


def lib(version, loss, core):
    text = f"import aid, core\nassert core.__version__ == {core!r}\ndef loss(): return {loss}\ndef main(): import train"
    files = {"lib/__init__.py": text, f"lib-{version}.dist-info/entry_points.txt": "[console_scripts]\nlaunch=lib:main"}
    return wheel("lib", version, files, requires=[f"core=={core}", "aid"])


def valued(name, version, value, **listing):
    return wheel(name, version, {f"{name}/__init__.py": f"V = {value}"}, **listing)


def printing(package, *options):
    return (*options, "--metric", "loss", "--", "python", "-c", f"import {package}; print('loss =', {package}.V)")


@pytest.fixture(scope="module")
def index():
    """lib 1.3 raises the loss, and from 1.2 lib needs the new core. zed 3.0 raises it only beside the new aid."""
    beside_aid = "import aid\nEXTRA = 5 * (aid.__version__ == '2.0')"
    files = [
        *(lib(version, 1, "1.0") for version in ("1.0", "1.1")),
        lib("1.2", 1, "2.0"),
        *(lib(version, 3, "2.0") for version in ("1.3", "1.4")),
        *(wheel(name, version) for name in ("core", "aid", "bit") for version in ("1.0", "2.0")),
        *(wheel("zed", version, {"zed/__init__.py": "EXTRA = 0"}) for version in ("1.0", "2.0")),
        wheel("zed", "3.0", {"zed/__init__.py": beside_aid}),
        *(valued("yank", f"1.{minor}", value, yanked=minor == 2) for minor, value in enumerate([1, 1, 2, 2])),
        *(valued("dep", f"1.{minor}", value) for minor, value in enumerate([1, 1, 2, 2])),
        *(wheel("app", f"1.{n}", {"app.py": "from dep import V"}, requires=[f"dep==1.{3 * n}"]) for n in (0, 1)),
        *(valued("dip", f"1.{minor}", value) for minor, value in enumerate([4, 3, 3, 9])),
    ]
    with serve_index(*files) as served:
        yield served


def freeze(pins):
    return "".join(f"{name}=={version}\n" for name, version in pins.items())


def environment(folder, index, pins):
    python = folder / "bin" / "python"
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--no-project", "--python", sys.executable, folder], check=True)
    install = ["pip", "install", "--quiet", "--python", python, "--default-index", index.url, *freeze(pins).split()]
    subprocess.run([find_uv_bin(), *install], check=True)
    return python


@pytest.fixture
def between(find, index):
    def run(old, new, *arguments, confidence=FEW_RUNS):
        environments = ("--good-env", "old.txt", "--bad-env", "new.txt", "--index-url", index.url)
        files = {**SCRIPT, "old.txt": old, "new.txt": new}
        return find(*environments, *confidence, *(arguments or TRAIN), files=files)

    return run


def test_two_freezes_lead_to_the_package_and_then_to_its_release(between, project):
    outputs = ("--markdown", "report.md", "--html", "report.html", "--results", "results")
    old = freeze(OLD).replace("bit==1.0", "bit==1.0+cu121") + "-e /home/me/mine\nprivate==1\n"
    finished = between(old.encode("utf-16"), freeze(NEW), *outputs, *TRAIN)
    (change,) = finished.report["changes"]
    assert (finished.code, change["subject"], change["revision"]) == (0, "lib 1.3", "1.3")
    assert (change["before"], change["after"]) == (1, 3)
    assert "enough to move lib 1.0 → 1.4, core 1.0 → 2.0, which only work together" in change["notes"][0]
    notes = " ".join(finished.report["notes"])
    assert all(words in notes for words in ("Line 6 of old.txt", "bit==1.0+cu121", "private==1"))
    assert "lib 1.3" in (project / "report.md").read_text()
    again = subprocess.run(
        [sys.executable, "-m", *shlex.split(finished.report["command"])], capture_output=True, text=True
    )
    assert (again.returncode, "(journal)" in again.stderr) == (0, True)


def test_two_interpreters_are_mixed_with_their_launchers_and_left_as_they_were(find, index, tmp_path):
    good, bad = environment(tmp_path / "good", index, OLD), environment(tmp_path / "bad", index, NEW)
    before = snapshot(tmp_path / "good"), snapshot(tmp_path / "bad")
    arguments = ("--good-env", good, "--bad-env", tmp_path / "bad", "--index-url", index.url, "--metric", "loss")
    files = {**SCRIPT, "run.sh": "PYTHONPATH=$PYTHONPATH:. launch"}
    assert find(*arguments, *FEW_RUNS, "--", "sh", "run.sh", files=files).culprits == ["1.3"]
    assert (snapshot(tmp_path / "good"), snapshot(tmp_path / "bad")) == before
    pinned = find(*arguments, "--", bad, "train.py")
    assert (pinned.code, "not the environment under test" in pinned.stderr) == (2, True)


def test_a_change_that_takes_two_packages_is_said_to(between):
    (change,) = between(freeze(OLD), freeze(OLD | {"aid": "2.0", "zed": "3.0"})).report["changes"]
    assert change["subject"] == "zed 3.0"
    assert "after aid 1.0 → 2.0. Alone, it does not" in change["notes"][0]


def test_an_upgrade_that_changes_nothing_blames_nothing(between):
    finished = between(freeze(OLD), freeze(OLD | {"bit": "2.0", "zed": "2.0"}))
    assert (finished.code, finished.culprits) == (1, [])


def test_dependencies_that_the_files_leave_out_are_added(between):
    report = between("lib==1.0\nzed==1.0", "lib==1.4\nzed==1.0\naid @ file:///build/aid").report
    assert [change["revision"] for change in report["changes"]] == ["1.3"]
    assert "Added to old.txt, since its packages need them: aid, core." in report["notes"]


def test_a_downgrade_is_traced_to_its_package(between):
    (change,) = between(freeze(NEW), freeze(NEW | {"lib": "1.2"})).report["changes"]
    assert (change["revision"], change["kind"], change["date"]) == ("lib 1.2", "improvement", None)


def test_a_yanked_release_takes_its_own_blame(between):
    assert between("yank==1.0", "yank==1.3", *printing("yank")).culprits == ["1.2"]


def test_a_release_that_only_moves_its_pin_leads_on_to_the_dependency(between):
    report = between("app==1.0\ndep==1.0", "app==1.1\ndep==1.3", *printing("app")).report
    assert [change["subject"] for change in report["changes"]] == ["dep 1.2"]
    assert report["next_command"].startswith("trainbisect find 1.1..1.2 ")


def test_the_report_leads_with_the_regression_and_has_what_a_maintainer_needs(between, project):
    report = between("dip==1.0\nbit==1.0", "dip==1.3\nbit==1.0", *printing("dip", "--markdown", "report.md")).report
    assert [change["kind"] for change in report["changes"]] == ["improvement", "regression"]
    assert report["next_command"].startswith("trainbisect find 1.2..1.3 ")
    text = (project / "report.md").read_text()
    assert text.startswith("### Regression: loss 3 → 9")
    assert all(words in text for words in ("20% of the gap between the ends, the other way", "\nbit==1.0\n"))


@pytest.mark.parametrize("budget", range(12, 36, 4))
def test_a_search_that_runs_out_of_measurements_blames_no_later_release(between, budget):
    finished = between(freeze(OLD), freeze(NEW), "--max-measurements", budget, *TRAIN, confidence=())
    assert (finished.code, finished.culprits) in [(0, ["1.3"]), (3, [None])]
    assert finished.report["measurements"] + finished.report["reused"] <= budget


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("yank==1.0", "yank @ git+https://example.com/yank@abc"),
        ("yank>=1.0", "yank==1.3"),
        ("yank==1.0+cu118", "yank==1.0+cu121"),
        ("yank==1.0\n-e git+https://example.com/a@1#egg=a", "yank==1.0\n-e git+https://example.com/a@2#egg=a"),
    ],
)
def test_a_difference_that_was_not_searched_never_gives_no_change(between, old, new):
    finished = between(f"bit==1.0\n{old}", f"bit==2.0\n{new}", *printing("yank"))
    assert (finished.code, "could not be searched" in finished.report["metrics"][0]["reason"]) == (3, True)
    alone = between(f"bit==1.0\n{old}", f"bit==1.0\n{new}", *printing("yank"))
    assert (alone.code, "differ only in what cannot be searched" in alone.stderr) == (2, True)


def test_an_unusable_line_that_both_files_have_is_no_difference(between):
    same = "yank==1.0+cu121\n-e /home/me/mine\nnumpy @ file:///croot/numpy/work\n"
    assert between(f"{same}bit==1.0", f"{same}bit==2.0\n--no-cache-dir", *printing("yank")).code == 1


@pytest.fixture
def two_pythons(index, tmp_path):
    """They differ in one package that does not matter. Returns the arguments, and each one's site-packages."""
    pins = {"good": {"yank": "1.0", "bit": "1.0"}, "bad": {"yank": "1.0", "bit": "2.0"}}
    good, bad = (environment(tmp_path / name, index, pins[name]) for name in pins)
    sites = [next(python.parent.parent.glob("lib/*/site-packages")) for python in (good, bad)]
    return ("--good-env", good, "--bad-env", bad, "--index-url", index.url, *FEW_RUNS), *sites


def test_a_file_edited_by_hand_is_blamed_on_no_package(find, two_pythons):
    arguments, _, bad = two_pythons
    (bad / "yank/__init__.py").unlink()  # it is a link into uv's cache
    (bad / "yank/__init__.py").write_text("V = 2")
    finished = find(*arguments, *printing("yank"))
    assert (finished.code, finished.culprits) == (3, [None])
    assert "edited by hand" in finished.report["changes"][0]["notes"][0]


def test_two_checkouts_of_one_version_on_the_path_are_told_apart(find, two_pythons, tmp_path):
    arguments, *sites = two_pythons
    for value, site in enumerate(sites, 1):
        info = {"mine.egg-info/PKG-INFO": "Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n"}
        checkout = write_files(tmp_path / f"checkout{value}", {**info, "mine/__init__.py": f"V = {value}"})
        (site / "easy-install.pth").write_text(f"{checkout}\n")
    assert find(*arguments, *printing("mine")).culprits == ["mine 1.0"]


def test_a_folder_that_a_loose_path_file_adds_is_in_every_mix(find, two_pythons, tmp_path):
    arguments, *sites = two_pythons
    folder = write_files(tmp_path / "code", {"mine.py": "import bit\nV = bit.__version__"})
    for site in sites:
        (site / "conda.pth").write_text(f"{folder}\n")
    assert find(*arguments, *printing("mine")).culprits == ["2.0"]


def test_a_script_that_activates_another_environment_midway_is_refused(find, two_pythons, tmp_path):
    script = f"python -c 1\n. {tmp_path}/bad/bin/activate\npython -c 'print(\"loss = 1\")'\n"
    finished = find(*two_pythons[0], "--metric", "loss", "--", "sh", "run.sh", files={"run.sh": script})
    assert (finished.code, "not the environment under test" in finished.stderr) == (2, True)


@pytest.mark.parametrize(
    ("new", "arguments", "cause"),
    [
        (OLD, TRAIN, "pin the same versions"),
        (OLD | {"lib": "9.9"}, TRAIN, "lib==9.9, in new.txt, cannot be installed"),
        (NEW, ("1.0..1.4", *TRAIN), "two different histories"),
        (NEW, ("--repo", ".", *TRAIN), "--repo cannot be used"),
        (NEW, ("--metric", "loss"), "nothing to measure"),
    ],
)
def test_bad_input_is_a_set_up_error(between, new, arguments, cause):
    finished = between(freeze(OLD), freeze(new), *arguments)
    assert (finished.code, cause in finished.stderr) == (2, True)


def test_with_python_only_what_a_release_refuses_is_laid_over_it(find, index, tmp_path):
    python = environment(tmp_path / "own", index, OLD)
    before = snapshot(tmp_path / "own")
    options = ("--package", "lib", "--python", python, "--index-url", index.url, *FEW_RUNS)
    finished = find("1.0..1.4", *options, *TRAIN, files=SCRIPT)
    assert finished.culprits == ["1.3"]
    assert [each["laid_over"] for each in finished.report["environments"]] == [[], ["core"]]
    assert {each["packages"]["aid"] for each in finished.report["environments"]} == {"1.0"}
    assert snapshot(tmp_path / "own") == before


def test_what_is_laid_over_also_suits_the_packages_that_are_held(find, tmp_path):
    files = [
        *(wheel("old", version, requires=["hub<3"]) for version in ("1.0", "1.1")),
        *(wheel("hub", f"{major}.0", uploaded=f"{2022 + major}-09-01") for major in (1, 2, 3)),
        wheel("addon", "1.0", requires=["hub>=2"]),
    ]
    script = "import old, hub; print('loss =', old.__version__)"
    with serve_index(*files) as index:
        python = environment(tmp_path / "own", index, {"addon": "1.0", "hub": "3.0"})
        options = ("--package", "old", "--python", python, "--index-url", index.url, "--metric", "loss")
        report = find("1.0..1.1", *options, *FEW_RUNS, "--", "python", "-c", script).report
    assert [each["packages"]["hub"] for each in report["environments"]] == ["2.0"]


def test_a_release_is_not_blamed_for_a_crash_of_a_newer_package_that_was_laid_over_it(desk):
    files = [
        wheel("lib", "1.0", {"lib.py": ""}, requires=["aid"], uploaded="2022-02-01"),
        wheel("lib", "1.1", {"lib.py": "NEW = 1"}, requires=["aid"], uploaded="2024-02-01"),
        wheel("aid", "1.0", {"aid.py": "def loss(lib): return 1"}, uploaded="2022-01-01"),
        wheel("aid", "2.0", {"aid.py": "def loss(lib): return lib.NEW"}, uploaded="2024-01-01"),
    ]
    (desk / "train.py").write_text("import aid, lib\nprint('loss =', aid.loss(lib))")
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--no-project", "--python", sys.executable, "own"], check=True)
    with serve_index(*files) as index:
        search = ("1.0..1.1", "--package", "lib", "--python", "own/bin/python", "--index-url", index.url)
        assert command_line.find(*search, *FEW_RUNS, *TRAIN, status=1)["verdict"] == "no-change"

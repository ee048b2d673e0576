"""Files that a script reads outside its folder, and caches that stand in for its work."""

import subprocess
import sys

import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect
from tests.indexes import serve_index, wheel
from tests.repos import write_files
from tests.toys import LOSS, SCRIPT

FEATURES = """
import os, pickle, toy
path = {path}
if os.path.exists(path):
    features = pickle.load(open(path, 'rb'))
else:
    features = toy.VALUE
    {save}
print('loss =', features * getattr(toy, 'SCALE', 1))
"""
PLAINLY = "pickle.dump(features, open(path, 'wb'))"
# As torch.save does, it writes where Python cannot see.
UNSEEN = "os.system(f'printf \"F{features}\\\\n.\" > {path}')"


def cache_features(desk, path="'features.pkl'", save=PLAINLY):
    (desk / "bench.py").write_text(FEATURES.format(path=path, save=save))


def compare(toy, **options):
    return trainbisect("compare", toy.start, "main", "--repo", toy.path, *LOSS, **options)


def test_an_edit_to_data_outside_the_folder_blames_no_commit(toy, desk, tmp_path):
    data = tmp_path / "data.txt"
    (desk / "bench.py").write_text(f"import toy\nprint('loss =', toy.VALUE * float(open({str(data)!r}).read()))")
    *_, middle, _, last = toy.filler(4)
    for content, span in (("1.5", f"{toy.start}..{middle}"), ("2.5", f"{middle}..{last}")):
        data.write_text(content)
        assert find(span, "--repo", toy.path, *LOSS, status=1)["reused"] == 0


def run_by_the_user(toy):
    subprocess.run([sys.executable, "-B", "bench.py"], env={"PYTHONPATH": str(toy.path)}, check=True)


@pytest.mark.parametrize(("path", "save"), [("'features.pkl'", PLAINLY), ("'../features.pkl'", UNSEEN)])
def test_no_run_sees_the_cache_that_another_made(toy, desk, path, save):
    culprit = toy.step(before=1, after=0)
    cache_features(desk, path, save)
    assert only_change(find(*toy.range, *FEW_RUNS, *LOSS))["revision"] == culprit
    assert not (desk / path.strip("'")).exists()


def test_a_cache_that_the_user_s_own_run_left_is_refused(toy, desk):
    cache_features(desk, "'../features.pkl'", UNSEEN)
    run_by_the_user(toy)
    toy.value(1.4)
    assert_refused(compare(toy), "features.pkl", "move it away")
    assert_refused(trainbisect("find", *toy.range, *LOSS), "features.pkl")
    check = trainbisect("check", "--like", "1", "--unlike", "1.4", "--repo", toy.path, *LOSS)
    assert_refused(check, "features.pkl", status=128)


def test_a_cache_that_runs_are_allowed_to_write_is_refused_too(toy, desk):
    cache_features(desk)
    toy.value(1.4)
    assert_refused(trainbisect("find", *toy.range, "--allow-write", "features.pkl", *LOSS), "features.pkl")


def test_the_commit_that_renames_a_cache_is_not_blamed_for_what_it_had_hidden(toy, desk):
    cache_features(desk, "f'features-{getattr(toy, \"VERSION\", 1)}.pkl'")
    run_by_the_user(toy)
    toy.value(1.4)
    toy.filler(1)
    toy.code("VALUE = 1.4\nVERSION = 2")
    assert_refused(trainbisect("find", *toy.range, *LOSS), "features-1.pkl")


def test_a_change_beside_a_cache_is_found_and_the_cache_can_be_declared_harmless(toy, desk):
    cache_features(desk)
    with (desk / "bench.py").open("a") as script:
        script.write("print('accuracy =', features)")
    run_by_the_user(toy)
    (before,) = toy.filler(1)
    culprit = toy.code("VALUE = 1.0\nSCALE = 2")
    answer = find(*toy.range, "--metric", "accuracy", *FEW_RUNS, *LOSS, status=3)
    assert only_change(answer)["revision"] == culprit
    assert "features.pkl" in " ".join(answer["notes"])
    find(
        f"{toy.start}..{before}", "--repo", toy.path, *LOSS, variables={"TRAINBISECT_HARMLESS_FILES": "*.pkl"}, status=1
    )


def test_downloads_data_and_files_that_a_run_makes_for_itself_are_no_obstacle(toy, desk):
    toy.filler(1)
    data = wheel("data", "1.0", {"rows.txt": "1 2 3"})
    write_files(desk, {f"images/{number}.png": "data" for number in range(30)} | {"optional.bin": "1"})
    with serve_index(data) as index:
        url = index.url.replace("/simple", "/files").rstrip("/") + f"/{data.filename}"
        script = f"""
import os, pathlib, urllib.request, zipfile
if not os.path.exists('data/rows.txt'):
    open('data.zip', 'wb').write(urllib.request.urlopen({url!r}).read())
    zipfile.ZipFile('data.zip').extractall('data')
open('data/rows.txt').read()
[open(f'images/{{number}}.png').read() for number in range(30)]
os.path.exists('optional.bin') and open('optional.bin').read()
count = pathlib.Path('count')
count.write_text(str(int(count.read_text()) + 1) if count.exists() else '0')
os.system('printf "\\\\200best" > best.pt')
open('best.pt', 'rb').read()
"""
        (desk / "bench.py").write_text(script + SCRIPT)
        run_by_the_user(toy)
        assert find(*toy.range, *LOSS, "best.pt", status=1)["verdict"] == "no-change"


def test_each_revision_has_its_own_compile_caches_which_clean_frees(toy, desk, own_cache, tmp_path):
    culprit = toy.step(before=1, after=1)
    (desk / "bench.py").write_text("""
import os, pathlib, toy
loss = 0
for name in ('TORCHINDUCTOR_CACHE_DIR', 'TRITON_CACHE_DIR'):
    kernel = pathlib.Path(os.environ[name], 'kernel')
    if not kernel.exists():
        kernel.parent.mkdir(parents=True, exist_ok=True)
        kernel.write_text(str(toy.VALUE))
    loss += float(kernel.read_text())
print('loss =', loss)
""")
    shared = dict.fromkeys(("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"), str(tmp_path / "shared"))
    change = only_change(find(*toy.range, *FEW_RUNS, *LOSS, variables=shared))
    assert (change["revision"], change["after"]) == (culprit, 5)
    assert list(tmp_path.rglob("kernel"))
    assert "compiled" in trainbisect("clean", "--dry-run").stdout
    trainbisect("clean", "--keep", "1K")
    assert not list(tmp_path.rglob("kernel"))


def test_a_program_and_data_beside_the_cache_are_no_obstacle(toy, desk, tmp_path_factory, monkeypatch):
    toy.filler(1)
    disk = write_files(tmp_path_factory.mktemp("disk"), {"data/rows": "1", "train": "#!/bin/sh\nexec python bench.py"})
    (disk / "train").chmod(0o755)
    monkeypatch.setenv("TRAINBISECT_CACHE", str(disk))
    (desk / "bench.py").write_text(f"open('{disk}/data/rows').read()\n{SCRIPT}")
    answer = find(*toy.range, *FEW_RUNS, "--python", sys.executable, "--metric", "loss", "--", disk / "train", status=1)
    assert answer["verdict"] == "no-change"


def test_text_that_every_run_changes_stops_a_gate_if_it_moves_a_value(toy, desk):
    script = """
import json, os, time, toy
loss = json.load(open('state.json'))['loss'] if os.path.exists('state.json') else toy.VALUE
json.dump({'loss': loss, 'saved': time.time()}, open('state.json', 'w'))
print('loss =', loss)
"""
    (desk / "bench.py").write_text(script)
    run_by_the_user(toy)
    toy.value(1.4)
    assert_refused(compare(toy), "state.json")

import pytest

from tests.command_line import find, only_change, trainbisect
from tests.indexes import serve_index, wheel
from tests.toys import LOSS, SEEDED


@pytest.mark.parametrize(
    "gaps",
    [pytest.param((2, 20, 1, 2), marks=pytest.mark.slow), (2, 1, 20, 2)],
    ids=["halving finds the first", "or the second"],
)
def test_of_two_landings_the_second_is_blamed_and_the_first_is_mentioned(toy, gaps):
    toy.filler(gaps[0])
    commits = []
    for value, gap in zip(("2.5", "2 - 1.0", "5 / 2"), gaps[1:], strict=True):
        commits.append(toy.value(value))
        toy.filler(gap)
    first, revert, second = commits
    answer = find(*toy.range, *LOSS)
    change = only_change(answer)
    assert (change["revision"], change["reverted"], change["share"]) == (second, [first], 1)
    assert (change["before"], change["after"]) == (1, 2.5)
    assert f"{first[:9]} made such a change too, but {revert[:9]} undid it" in change["notes"][0]


def test_a_revert_is_followed_into_a_renamed_file_and_the_second_landing_may_be_elsewhere(parts):
    padding = "".join(f"# line {number}\n" for number in range(9))
    parts.start = parts.commit("Pad", {"toy/a.py": f"{padding}X = 0\n"})
    first = parts.commit("Land", {"toy/a.py": f"{padding}X = 1\n"})
    parts.filler(12)
    parts.git("mv", "toy/a.py", "toy/c.py")
    parts.code("from . import b, c\nVALUE = 1 + b.X + c.X")
    parts.commit("Tidy", {"toy/c.py": f"{padding}X = 1\nX = 0\n"})
    second = parts.set(b=1)
    change = only_change(find(*parts.range, *LOSS))
    assert (change["revision"], change["reverted"]) == (second, [first])


@pytest.mark.slow
def test_a_crash_that_lands_twice_through_merges_is_blamed_on_the_second_branch(toy):
    commits = []
    for name, code in (
        ("land", "raise ValueError('no')"),
        ("undo", "VALUE = 1.0"),
        ("again", "raise ValueError('no')"),
    ):
        toy.branch(name)
        commits.append(toy.code(code))
        toy.switch("main")
        toy.merge(name)
        toy.filler(8 if name == "land" else 1)
    change = only_change(find(*toy.range, *LOSS))
    assert (change["revision"], change["reverted"]) == (commits[2], commits[:1])


@pytest.mark.slow
def test_a_noisy_change_that_lands_twice_is_blamed_on_the_second(toy, desk):
    first = toy.step(0.5, before=1, after=16)
    toy.value(1.0)
    second = toy.step(0.5, before=0, after=1)
    (desk / "bench.py").write_text(SEEDED + "print('samples_per_second:', toy.VALUE * random.gauss(100, 1))")
    change = only_change(find(*toy.range, "--metric", "samples_per_second", "--", "python", "bench.py"))
    assert (change["revision"], change["reverted"]) == (second, [first])


@pytest.mark.parametrize(
    "values", [(1, 4, 1, 4, 4, 4, 4, 4, 4), pytest.param((1, 1, 1, 1, 1, 4, 1, 4, 4), marks=pytest.mark.slow)]
)
def test_of_two_releases_the_one_whose_change_lasts_is_blamed_and_followed_into_its_commits(desk, values):
    files = [wheel("toy", f"1.{at}", {"toy/__init__.py": f"VALUE = {value}.0\n"}) for at, value in enumerate(values)]
    first = values.index(4)
    files[first].yanked = True
    with serve_index(*files) as index:
        done = trainbisect("find", "1.0..1.8", "--package", "toy", "--index-url", index.url, *LOSS)
    assert done.returncode == 0, done.stderr
    (culprit,) = [line for line in done.stdout.splitlines() if line.strip().startswith("culprit")]
    assert f"1.{first + 2}" in culprit
    assert f"Not in force: 1.{first} " in done.stdout
    assert f"1.{first + 1}..1.{first + 2}" in done.stdout.splitlines()[-1]

from hypothesis import given
from hypothesis import strategies as st

from trainbisect.history.upgrade.package_order import groups_of
from trainbisect.values.revision import Project


def side(version, **requirements):
    return {name: Project(name, version, tuple(lines)) for name, lines in requirements.items()}


def test_packages_that_only_work_together_move_together_and_the_others_alone():
    good = side("1", lib=["core<2"], core=[], addon=["lib"], other=[])
    bad = side("2", lib=["core>=2"], core=[], addon=["lib>=2", "new"], other=[], new=[])
    groups = groups_of(sorted(bad), good, bad, "3.11.0")
    assert [group.names for group in groups] == [("lib", "core"), ("new",), ("other",), ("addon",)]
    assert groups[-1].after == {"lib", "core", "new"}


def test_an_extra_orders_packages_and_joins_none():
    good = side("1", alpha=['zeta<2; extra == "fast"'], zeta=[])
    bad = side("2", alpha=['zeta>=2; extra == "fast"'], zeta=[])
    assert [group.names for group in groups_of(sorted(bad), good, bad, "3.11.0")] == [("zeta",), ("alpha",)]


NAMES = list("abcde")

NEEDS = st.fixed_dictionaries({name: st.sets(st.sampled_from(NAMES), max_size=2) for name in NAMES})


@given(NEEDS, NEEDS)
def test_every_stage_of_an_upgrade_meets_its_own_requirements(old, new):
    good = side("1", **{name: [f"{other}==1" for other in needs] for name, needs in old.items()})
    bad = side("2", **{name: [f"{other}==2" for other in needs] for name, needs in new.items()})
    moved = set()
    for group in groups_of(NAMES, good, bad, "3.11.0"):
        moved |= set(group.names)
        for stage in (moved, group.after, group.after | set(group.names)):
            assert all(new[name] <= stage if name in stage else not old[name] & stage for name in NAMES)
    assert moved == set(NAMES)

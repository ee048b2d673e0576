from datetime import datetime, timezone

import pytest

from tests.repos import Repo
from trainbisect.base.errors import SetupError


def ids(line):
    return [revision.id for revision in line]


def test_a_range_holds_both_ends_oldest_first(repo, history_of):
    commits = repo.filler(2000)
    assert ids(history_of(repo).between(commits[2][:10], "main~1")) == commits[2:-1]


def test_a_revision_says_who_made_it_and_where_to_read_about_it(repo, history_of):
    repo.git("remote", "add", "origin", "https://user:secret@github.com/owner/name.git")
    parent = repo.commit("First")
    commit = repo.commit("Fix naïve %H\x1f (#12) (#34)\n\nBody", date="2023-05-06T07:08:09")
    revision = history_of(repo).resolve("HEAD")
    assert (revision.id, revision.parents, revision.author) == (commit, (parent,), "Test Author")
    assert revision.subject == "Fix naïve %H\x1f (#12) (#34)"
    assert revision.date == datetime(2023, 5, 6, 7, 8, 9, tzinfo=timezone.utc)
    assert revision.url == f"https://github.com/owner/name/commit/{commit}"
    assert revision.pull_request_url == "https://github.com/owner/name/pull/34"


@pytest.fixture
def merged(repo):
    """fork - trunk - merge - tip, with a branch of three commits from fork to merge."""
    fork = repo.commit("Fork")
    repo.branch("side")
    side = repo.filler(3, "side.txt")
    repo.switch("main")
    return fork, side, repo.commit("Trunk", {"a": ""}), repo.merge("side"), repo.commit("Tip")


def test_a_range_follows_first_parents_and_a_merge_gives_its_branch(repo, merged, history_of):
    fork, side, trunk, merge, tip = merged
    history = history_of(repo)
    line = history.between(fork, tip)
    assert ids(line) == [fork, trunk, merge, tip]
    assert ids(history.merged_by(line[2])) == [fork, *side]
    assert history.merged_by(line[1]) == []


def test_a_good_end_on_a_merged_branch_leads_through_its_descendants(repo, merged, history_of):
    fork, side, trunk, merge, tip = merged
    history = history_of(repo)
    line = history.between(side[0], tip)
    assert ids(line) == [*side, merge, tip]
    assert ids(history.merged_by(line[3])) == [fork, trunk]
    assert ids(history.between(side[-1], merge)) == [side[-1], merge]


def test_a_branch_that_caught_up_with_main_is_given_from_its_first_commit(repo, history_of):
    fork = repo.commit("Fork")
    repo.branch("side")
    early = repo.commit("Early", {"a": ""})
    repo.switch("main")
    repo.commit("Trunk", {"b": ""})
    repo.switch("side")
    caught_up = repo.merge("main")
    repo.switch("main")
    history = history_of(repo)
    assert ids(history.merged_by(history.resolve(repo.merge("side")))) == [fork, early, caught_up]


@pytest.fixture
def released(repo):
    base = repo.commit("Base")
    repo.branch("old")
    old = repo.commit("Release 1.0")
    repo.tag("v1.0.0")
    repo.switch("main")
    work = repo.commit("Work")
    repo.branch("new")
    new = repo.commit("Release 1.1")
    repo.tag("1.1.0")
    return base, old, work, new


def test_a_good_end_on_a_release_branch_is_followed_by_a_merge_base_that_is_not_its_child(repo, released, history_of):
    base, old, work, new = released
    history = history_of(repo)
    line = history.between("1.0.0", "v1.1")
    assert ids(line) == [old, base, work, new]
    assert old not in line[1].parents
    assert history.merge_base(line[0], history.resolve("new")).id == base


def test_releases_on_branches_of_their_own_can_be_reversed(repo, released, history_of):
    with pytest.raises(SetupError, match=r"try: 1\.0\.\.1\.1"):
        history_of(repo).between("1.1", "1.0")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("setup.py", 'setup(name="a", version="{}")'),
        ("pyproject.toml", '[project]\nversion = "{}"'),
        ("src/a/__init__.py", "__version__ = '{}'"),
        ("VERSION", "{}"),
    ],
)
def test_without_tags_a_release_is_the_commit_that_sets_its_version(repo, history_of, file, text):
    commits = [repo.commit(version, {file: text.format(version)}) for version in ("1.1", "1.2.dev0", "1.2.0", "1.20")]
    repo.commit("Comment", {file: text.format("1.20") + "\n# 1.2"})
    history = history_of(repo)
    assert ids(history.between("1.1.0", "v1.2")) == commits[:3]
    assert history.resolve("1.20").id == commits[3]
    with pytest.raises(SetupError, match=r"(?s)nearest are .*1\.2\.0.*git fetch --tags"):
        history.resolve("1.3")


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("nope", "main", 'no revision "nope"'),
        ("f" * 40, "main", "no revision"),
        ("main~9", "main", "no revision"),
        ("main^{tree}", "main", "no revision"),
        ("--all", "main", "not a revision"),
        ("", "main", "not a revision"),
        ("main", "main~1", r"try: main~1\.\.main"),
        ("main", "HEAD", "is empty"),
        ("twice", "main", "(?s)ambiguous.*refs/tags/twice.*refs/heads/twice"),
        ("alone", "main", "unrelated histories"),
    ],
)
def test_bad_ends_are_explained(repo, history_of, good, bad, message):
    first, second, _ = repo.filler(3)
    repo.tag("twice", first)
    repo.git("branch", "twice", second)
    repo.git("branch", "alone", repo.git("commit-tree", "-m", "Alone", "main^{tree}"))
    with pytest.raises(SetupError, match=message):
        history_of(repo).between(good, bad)


def test_a_short_hash_of_two_commits_is_ambiguous(repo, history_of):
    prefixes = [commit[:4] for commit in repo.filler(1500)]
    shared = next(prefix for prefix in prefixes if prefixes.count(prefix) > 1)
    with pytest.raises(SetupError, match=f"(?s)ambiguous.*could be {shared}"):
        history_of(repo).resolve(shared)


def test_a_tag_and_a_branch_of_one_name_and_commit_are_not_ambiguous(repo, history_of):
    commit = repo.commit("First")
    repo.tag("v1.0")
    repo.branch("v1.0")
    assert history_of(repo).resolve("v1.0").id == commit


def test_a_shallow_clone_is_refused_only_where_it_lacks_commits(repo, tmp_path, history_of):
    commits = repo.filler(10)
    repo.git("branch", "old", commits[2])
    repo.git("clone", "--depth=3", "--no-single-branch", repo.path.as_uri(), tmp_path / "shallow")
    history = history_of(tmp_path / "shallow")
    assert ids(history.between("main~2", "main")) == commits[-3:]
    for good in (commits[4], "origin/old"):
        with pytest.raises(SetupError, match="git fetch --unshallow"):
            history.between(good, "main")


def test_a_subfolder_a_bare_clone_and_a_linked_worktree_all_serve(repo, tmp_path, history_of):
    commit = repo.commit("First", {"pkg/__init__.py": ""})
    repo.git("clone", "--bare", ".", tmp_path / "bare")
    repo.git("worktree", "add", tmp_path / "linked")
    for folder in (repo.path / "pkg", tmp_path / "bare", tmp_path / "linked"):
        history = history_of(folder)
        assert history.source(history.resolve(commit)).packages == ("pkg",)


@pytest.mark.parametrize("name", [".", "missing"])
def test_a_folder_that_is_no_repository_is_refused(tmp_path, history_of, monkeypatch, name):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(SetupError, match="not a git repository"):
        history_of(tmp_path / name)


def test_variables_from_a_hook_do_not_misdirect_it(repo, tmp_path, history_of, monkeypatch):
    commit = repo.commit("Mine", {"mine.py": ""})
    other = Repo(tmp_path / "other")
    other.commit("Other", {"other.py": ""})
    for name, place in {"DIR": ".git", "WORK_TREE": "", "INDEX_FILE": ".git/index"}.items():
        monkeypatch.setenv(f"GIT_{name}", str(other.path / place))
    history = history_of(repo)
    assert history.resolve("HEAD").id == commit
    assert history.source(history.resolve("HEAD")).packages == ("mine",)
    assert other.git("status", "--porcelain") == ""


def test_real_transformers_commits_declare_their_requirements(transformers_repo, history_of):
    history = history_of(transformers_repo)
    assert len(history.between("60d1f31bb", "67c2dbdb5")) == 903
    for commit in ("953958372", "bcc069ddb", "1ccca8f48"):
        source = history.source(history.resolve(commit))
        assert (source.packages, source.import_roots, source.install) == (
            ("transformers",),
            (source.tree / "src",),
            None,
        )
        assert any(line.startswith("tokenizers") for line in source.project.requirements)
        assert source.project.extras["torch"][0].startswith("torch")

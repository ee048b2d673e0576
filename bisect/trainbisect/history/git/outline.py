"""Reads from a clone what the site needs: the order of the measured commits, their subjects, tags and trailers."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.history.git.command import Git
from trainbisect.history.git.commits import read_log
from trainbisect.history.git.trailers import accepted_in
from trainbisect.values.timeline import RepositoryInfo

# A clone may have any branch checked out. Of these, the one that holds the most measured commits is the main line.
_BRANCHES = ("HEAD", "origin/HEAD", "main", "master", "origin/main", "origin/master")


def with_outline(known: RepositoryInfo, clone: Path, measured: Collection[str]) -> RepositoryInfo:
    git = Git(clone)
    if not git.attempt("rev-parse", "--git-dir").ok:
        raise SetupError(f"{clone} is not a git repository that can be read", next_step="--repo with a clone")
    tips = dict.fromkeys(git.attempt("rev-parse", "--verify", "--quiet", name).output for name in _BRANCHES)
    branches = [git.run("rev-list", "--first-parent", "--reverse", tip).split() for tip in tips if tip]
    tags = git.run("for-each-ref", "--format=%(refname:strip=2) %(objectname) %(*objectname)", "refs/tags")
    tagged = {words[0]: words[-1] for words in map(str.split, tags.splitlines())}
    main: list[str] = max(branches, key=lambda branch: sum(commit in measured for commit in branch), default=[])
    places = [place for place, commit in enumerate(main) if commit in measured] or [0]
    wanted = {*measured, *tagged.values(), *main[places[0] : places[-1]]}
    commits = {name: commit for name, commit in read_log(git, None, "--all").items() if name in wanted}
    if measured and not any(commit in commits for commit in measured):
        raise SetupError(
            f"{clone} holds none of the measured commits", next_step="git fetch there, or leave out --repo"
        )
    return replace(
        known,
        name=known.name or clone.resolve().name,
        main_branch={commit: place for place, commit in enumerate(main)},
        commits=commits,
        tags={name: commits[commit] for name, commit in tagged.items() if commit in commits},
    )


def accepted_on(clone: Path, repository: RepositoryInfo) -> list[tuple[str, str]]:
    """Each commit that accepts a change, and the one that brought it to the main line, with the metric's name."""
    git, main, found = Git(clone), repository.main_branch, []
    for tip in list(main)[-1:]:
        for commit, names in accepted_in(git, tip).items():
            later = [commit] if commit in main else git.run("rev-list", "--ancestry-path", f"{commit}..{tip}").split()
            merge = min((each for each in later if each in main), key=main.__getitem__)
            found += [(each, name) for each in dict.fromkeys((commit, merge)) for name in names]
    return found

"""Joins the stored results, what is known of their repository, and the site."""

import os
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import git
from asv.util import UserError, load_json

from trainbisect.analysis.timeline import RepositoryInfo
from trainbisect.base.errors import SetupError
from trainbisect.report.site.build import SiteSummary, write_site
from trainbisect.report.site.folder import ENTRIES
from trainbisect.store.asv.reader import read_results
from trainbisect.store.searches import load_searches
from trainbisect.values.results import Unreadable
from trainbisect.values.revision import Revision

# A clone may have any branch checked out. Of these, the one that holds the most measured commits is the main line.
BRANCHES = ("HEAD", "origin/HEAD", "main", "master", "origin/main", "origin/master")


def publish(results: Path, output: Path, repo: Path | None = None) -> SiteSummary:
    if any(results.resolve().is_relative_to(output.resolve() / entry) for entry in ENTRIES):
        raise SetupError(f"writing the site to {output} would replace {results}", next_step="another --output")
    found = read_results(results)
    searches, skipped = load_searches(results)
    repository, unusable = _from_config(results)
    if repo is not None:
        repository = _with_history(repository, repo, {file.revision.id for file in found.files})
    found = replace(found, unreadable=(*found.unreadable, *skipped, *unusable))
    return write_site(output, found, searches, repository)


def _from_config(results: Path) -> tuple[RepositoryInfo, list[Unreadable]]:
    """Only an asv.conf.json that names this results folder: another would link to the wrong project."""
    results, unusable = results.resolve(), []
    for folder in dict.fromkeys([*list(results.parents)[:2], Path.cwd()]):
        path = folder / "asv.conf.json"
        if not path.is_file():
            continue
        try:
            config = {key: value for key, value in load_json(path, js_comments=True).items() if isinstance(value, str)}
        except (UserError, ValueError, AttributeError, OSError):
            unusable.append(Unreadable(os.path.relpath(path, results), "not a valid asv configuration"))
            continue
        if (folder / config.get("results_dir", "results")).resolve() == results:
            return RepositoryInfo(
                config.get("project", ""), config.get("repo"), config.get("show_commit_url")
            ), unusable
    return RepositoryInfo(), unusable


def _with_history(repository: RepositoryInfo, path: Path, measured: Collection[str]) -> RepositoryInfo:
    try:
        with git.Repo(path) as repo:
            tips = [repo.git.rev_parse("--verify", "--quiet", name, with_exceptions=False) for name in BRANCHES]
            lines = [
                repo.git.rev_list("--first-parent", "--reverse", tip).split() for tip in dict.fromkeys(tips) if tip
            ]
            log = repo.git.log("--all", "--no-show-signature", "-z", "--format=%H%n%ct%n%P%n%an%n%s")
            tags = repo.git.for_each_ref("refs/tags", format="%(refname:strip=2) %(objectname) %(*objectname)")
    except git.GitError as error:
        raise SetupError(f"{path} is not a git repository that can be read", next_step="--repo with a clone") from error
    tagged = {fields[0]: fields[-1] for fields in map(str.split, tags.splitlines())}
    wanted = {*measured, *tagged.values()}
    entries = (entry.split("\n", 4) for entry in log.split("\0"))
    commits = {fields[0]: _revision(*fields) for fields in entries if fields[0] in wanted}
    if measured and not any(commit in commits for commit in measured):
        raise SetupError(f"{path} holds none of the measured commits", next_step="git fetch there, or leave out --repo")
    line: list[str] = max(lines, key=lambda line: sum(commit in measured for commit in line), default=[])
    return replace(
        repository,
        name=repository.name or path.resolve().name,
        line={commit: place for place, commit in enumerate(line)},
        commits=commits,
        tags={name: commits[commit] for name, commit in tagged.items() if commit in commits},
    )


def _revision(commit: str, seconds: str, parents: str, author: str, subject: str) -> Revision:
    date = datetime.fromtimestamp(int(seconds), timezone.utc)
    return Revision(commit, date, subject=subject, author=author, parents=tuple(parents.split()))

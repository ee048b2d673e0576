"""Joins the stored results, what is known of their repository, and the site."""

import os
from dataclasses import replace
from pathlib import Path

from asv.util import UserError, load_json

from trainbisect.base.errors import SetupError
from trainbisect.history.git.outline import with_outline
from trainbisect.report.site.build import SiteSummary, write_site
from trainbisect.report.site.folder import ENTRIES
from trainbisect.store.asv.reader import read_results
from trainbisect.store.searches import load_searches
from trainbisect.values.results import Unreadable
from trainbisect.values.timeline import RepositoryInfo


def publish(results: Path, output: Path, repo: Path | None = None) -> SiteSummary:
    if any(results.resolve().is_relative_to(output.resolve() / entry) for entry in ENTRIES):
        raise SetupError(f"writing the site to {output} would replace {results}", next_step="another --output")
    found = read_results(results)
    searches, skipped = load_searches(results)
    repository, unusable = _from_config(results)
    if repo is not None:
        repository = with_outline(repository, repo, {file.revision.id for file in found.files})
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

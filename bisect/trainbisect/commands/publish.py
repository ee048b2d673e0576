"""`publish`: reads the stored results and searches, analyses them, and writes the site."""

import glob
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import tomli
from asv.util import UserError, load_json

from trainbisect.analysis.summary import analyse_results
from trainbisect.base.errors import SetupError
from trainbisect.base.text import read_text
from trainbisect.config.project.declarations import read_declarations
from trainbisect.config.project.file import find_file
from trainbisect.history.git.outline import accepted_on, with_outline
from trainbisect.metadata.urls import forge_of
from trainbisect.report.for_others import without_local_paths
from trainbisect.report.site.build import write_site
from trainbisect.report.site.folder import ENTRIES
from trainbisect.report.site.portable import portable_search
from trainbisect.store.asv.reader import read_results
from trainbisect.store.expected import load_expected
from trainbisect.store.searches import load_searches
from trainbisect.values.events import EventState, Expected, ResultsAnalysis
from trainbisect.values.metric import metric_from_name
from trainbisect.values.records.redacted import redacted
from trainbisect.values.records.search import SearchRecord
from trainbisect.values.results import BenchmarkGroup, Result, ResultSet, Unreadable
from trainbisect.values.series import BenchmarkText, MetricText
from trainbisect.values.timeline import RepositoryInfo
from trainbisect.workloads.benchmarks.spec import benchmark_names, load_spec


@dataclass(frozen=True)
class SiteSummary:
    index: Path
    revisions: int
    series: int
    searches: int
    open_regressions: int
    fixed_regressions: int
    unreadable: tuple[Unreadable, ...]
    unmatched: tuple[str, ...]  # the commits in expected.toml that name no event


def publish(results: Path, output: Path, repo: Path | None = None) -> SiteSummary:
    if any(results.resolve().is_relative_to(output.resolve() / entry) for entry in ENTRIES):
        raise SetupError(f"writing the site to {output} would replace {results}", next_step="another --output")
    found, searches, analysis = analysed_folder(results, repo)
    write_site(output, found, searches, analysis)
    return SiteSummary(
        index=output / "index.html",
        revisions=len(analysis.timeline.revisions),
        series=len(analysis.analyses),
        searches=len(searches),
        open_regressions=len(analysis.listed(EventState.OPEN)),
        fixed_regressions=len(analysis.listed(EventState.FIXED)),
        unreadable=found.unreadable,
        unmatched=tuple(each.commit for each in analysis.unmatched),
    )


def analysed_folder(results: Path, repo: Path | None = None) -> tuple[ResultSet, list[SearchRecord], ResultsAnalysis]:
    """All that the site shows: the results and searches, with no secret or local path, and what they mean."""
    found = _without_secrets(read_results(results))
    searches, skipped = load_searches(results)
    repository, unusable = _from_config(results)
    if repo is not None:
        repository = with_outline(repository, repo, {file.revision.id for file in found.files})
    expected, mistaken = load_expected(results)
    unreadable = redacted((*found.unreadable, *skipped, *unusable, *mistaken))
    found = replace(found, unreadable=tuple(replace(each, reason=_shareable(each.reason)) for each in unreadable))
    searches = [portable_search(each, repository.url) for each in searches]
    accepted = [_accepted(*each) for each in accepted_on(repo, repository)] if repo is not None else []
    analysis = analyse_results(found, searches, repository, redacted(tuple(expected)), accepted, _texts(found, results))
    return found, searches, analysis


def _accepted(commit: str, metric: str) -> Expected:
    ending = BenchmarkGroup("", "", {}).benchmark(metric_from_name(metric)).name
    return Expected(commit, "Its commit says that this change is intended.", benchmark=f"*{glob.escape(ending)}")


def _texts(found: ResultSet, folder: Path) -> dict[str, BenchmarkText]:
    """What the measured benchmarks say about themselves: the built-in ones, and those of the project's own file."""
    texts = {}
    measured = {BenchmarkGroup.bench_in(result.benchmark) for file in found.files for result in file.results}
    with suppress(SetupError):  # the commands that measure say what is wrong with a file
        for spec in map(load_spec, measured.intersection(benchmark_names())):
            metrics = {n: MetricText(m.title, m.description, m.sound, m.fault) for n, m in spec.metrics.items()}
            texts[spec.name] = BenchmarkText(spec.description, metrics)
        if file := find_file(folder.resolve()):
            for each in read_declarations(file):
                texts[BenchmarkGroup.bench_in(each.name)] = BenchmarkText(redacted(each.description))
    return texts


def _shareable(text: str) -> str:
    return without_local_paths(redacted(text))


def _without_secrets(found: ResultSet) -> ResultSet:
    """Only the results that hold words are looked at: there can be hundreds of thousands."""

    def cleaned(result: Result) -> Result:
        if result.conditions and result.conditions.notes:
            notes = tuple(map(hidden, result.conditions.notes))
            result = replace(result, conditions=replace(result.conditions, notes=notes))
        return replace(result, reason=hidden(result.reason)) if result.reason else result

    hidden = cache(_shareable)
    files = tuple(replace(file, results=tuple(map(cleaned, file.results))) for file in found.files)
    return replace(found, files=files, machines=redacted(found.machines))


def _from_config(results: Path) -> tuple[RepositoryInfo, list[Unreadable]]:
    """Read the asv.conf.json that names this results folder. Any other would link to the wrong project."""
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
            forge = forge_of(config.get("repo", ""))
            commit_url = config.get("show_commit_url") or (forge.commit_url("") if forge else None)
            return RepositoryInfo(config.get("project", ""), config.get("repo"), commit_url), unusable
    return RepositoryInfo(_declared_name(results.parent)), unusable


def _declared_name(folder: Path) -> str:
    """That of a project whose benchmarks are in a trainbisect.toml."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(tomli.loads(read_text(folder / "pyproject.toml"))["project"]["name"])
    return ""

"""One function for each command. The keywords are spelled out, so that editors and help() can show them."""

import os
from collections.abc import Mapping, Sequence

from trainbisect.api.calling import calling, saved_id
from trainbisect.api.keywords import flags_from, folder, texts
from trainbisect.api.results import CompareResult, ExplainResult, FindResult, RunResult, result_of
from trainbisect.commands.compare import compare as make_comparison
from trainbisect.commands.explain import explain as make_explanation
from trainbisect.commands.find import find as make_search
from trainbisect.commands.requests.building import compare_request, explain_request, find_request, sweep_request
from trainbisect.commands.requests.paths import require_writable
from trainbisect.commands.sweep.run import sweep
from trainbisect.report.compare.json import comparison_json
from trainbisect.report.compare.markdown import comparison_markdown
from trainbisect.report.explain.json import explanation_json
from trainbisect.report.explain.markdown import explanation_markdown
from trainbisect.report.find.json import search_json
from trainbisect.report.find.markdown import search_markdown
from trainbisect.report.sweep.json import sweep_json
from trainbisect.report.sweep.markdown import sweep_markdown
from trainbisect.store.searches import save_search
from trainbisect.values.options import FindRequest, SweepRequest, VerdictOptions
from trainbisect.values.records.redacted import redacted

AnyPath = str | os.PathLike[str]
Word = AnyPath | float
Texts = str | Sequence[str]
Paths = AnyPath | Sequence[AnyPath]


def find(
    ends: str | None = None,
    *,
    repo: AnyPath | None = None,
    package: str | None = None,
    good_env: AnyPath | None = None,
    bad_env: AnyPath | None = None,
    command: Sequence[Word] = (),
    bench: str | None = None,
    asv: str | None = None,
    params: Mapping[str, Word] | None = None,
    device: str | None = None,
    precision: str | None = None,
    size: str | None = None,
    model: str | None = None,
    data: AnyPath | None = None,
    runtime: str | None = None,
    max_steps: int | None = None,
    stop_after_steps: int | None = None,
    allow_write: Paths = (),
    allow_output_dir: bool = False,
    allow_trackers: bool = False,
    pattern: Texts = (),
    metrics_file: AnyPath | None = None,
    metrics: Texts = (),
    higher_is_better: bool = False,
    lower_is_better: bool = False,
    python: AnyPath | None = None,
    requirements: Texts = (),
    index_url: str | None = None,
    offline: bool = False,
    timeout: float | None = None,
    cold: bool = False,
    jobs: int | None = None,
    ray: str | None = None,
    confidence: float | str = VerdictOptions.confidence,
    min_effect: float | str | None = None,
    max_measurements: int | None = None,
    fresh: bool = False,
    hunks: bool = False,
    max_hunk_runs: int = FindRequest.max_hunk_runs,
    explain: bool = True,
    results: AnyPath | None = None,
    save: bool = True,
    progress: bool = False,
) -> FindResult:
    """Find the commit or release in `ends`, which is "GOOD..BAD", that moved a metric.

    The keywords are the flags of `trainbisect find`; `requirements` is --with, and `command` the words after --.
    `progress` shows each run on stderr. Raises SetupError for bad input, never for a verdict.
    """
    flags = flags_from(locals())
    with calling(flags) as observer:
        request = find_request(ends, flags)
        require_writable(flags["results"])
        record = redacted(make_search(request, observer))
        name = saved_id(record, save)
        if flags["results"]:
            save_search(flags["results"], record)
        return result_of(FindResult, search_json(record), search_markdown(record), id=name)


def compare(
    base: str,
    head: str,
    *,
    repo: AnyPath | None = None,
    package: str | None = None,
    command: Sequence[Word] = (),
    bench: str | None = None,
    asv: str | None = None,
    params: Mapping[str, Word] | None = None,
    device: str | None = None,
    precision: str | None = None,
    size: str | None = None,
    model: str | None = None,
    data: AnyPath | None = None,
    runtime: str | None = None,
    max_steps: int | None = None,
    stop_after_steps: int | None = None,
    allow_write: Paths = (),
    allow_output_dir: bool = False,
    allow_trackers: bool = False,
    pattern: Texts = (),
    metrics_file: AnyPath | None = None,
    metrics: Texts = (),
    higher_is_better: bool = False,
    lower_is_better: bool = False,
    python: AnyPath | None = None,
    requirements: Texts = (),
    index_url: str | None = None,
    offline: bool = False,
    timeout: float | None = None,
    cold: bool = False,
    jobs: int | None = None,
    ray: str | None = None,
    confidence: float | str = VerdictOptions.confidence,
    min_effect: float | str | None = None,
    max_measurements: int | None = None,
    fresh: bool = False,
    find: bool = False,
    save: bool = True,
    progress: bool = False,
) -> CompareResult:
    """Run `base` and `head` in turn until it is clear whether anything regressed.

    The keywords are the flags of `trainbisect compare`, as in `find`. Raises SetupError for bad input.
    """
    flags = flags_from(locals())
    with calling(flags) as observer:
        record = redacted(make_comparison(compare_request(base, head, flags), observer))
        name = saved_id(record, save)
        return result_of(CompareResult, comparison_json(record), comparison_markdown(record), id=name)


def run(
    ranges: Texts,
    *,
    bench: Texts,
    repo: AnyPath | None = None,
    package: str | None = None,
    device: Texts = (),
    precision: Texts = (),
    model: Texts = (),
    params: Mapping[str, Word | Sequence[Word]] | None = None,
    steps: int | None = None,
    results: AnyPath = "results",
    python: AnyPath | None = None,
    requirements: Texts = (),
    index_url: str | None = None,
    offline: bool = False,
    timeout: float | None = None,
    cold: bool = False,
    jobs: int | None = None,
    ray: str | None = None,
    find: bool = False,
    max_searches: int = SweepRequest.max_searches,
    confidence: float | str = VerdictOptions.confidence,
    min_effect: float | str | None = None,
    max_measurements: int | None = None,
    fresh: bool = False,
    progress: bool = False,
) -> RunResult:
    """Measure each of `ranges`, which is "OLD..NEW" or one revision, into the folder `results`.

    The keywords are the flags of `trainbisect run`, as in `find`. Raises SetupError for bad input, and after the rest
    is stored, if a configuration could not be set up or a search could not run.
    """
    flags = flags_from(locals(), bench=texts, device=texts, precision=texts, model=texts, results=folder)
    with calling(flags) as observer:
        lists = {
            "bench": "benches",
            "device": "devices",
            "precision": "precisions",
            "model": "models",
            "param": "params",
        }
        request = sweep_request(flags["ranges"], {lists.get(name, name): value for name, value in flags.items()})
        require_writable(request.results)
        record = redacted(sweep(request, observer))
        record.require_all_set_up()
        return result_of(RunResult, sweep_json(record), sweep_markdown(record))


def explain(
    good: AnyPath,
    bad: AnyPath,
    *,
    repo: AnyPath | None = None,
    package: str | None = None,
    command: Sequence[Word] = (),
    bench: str | None = None,
    asv: str | None = None,
    params: Mapping[str, Word] | None = None,
    device: str | None = None,
    precision: str | None = None,
    size: str | None = None,
    model: str | None = None,
    data: AnyPath | None = None,
    runtime: str | None = None,
    max_steps: int | None = None,
    stop_after_steps: int | None = None,
    allow_write: Paths = (),
    allow_output_dir: bool = False,
    allow_trackers: bool = False,
    pattern: Texts = (),
    metrics_file: AnyPath | None = None,
    python: AnyPath | None = None,
    requirements: Texts = (),
    index_url: str | None = None,
    offline: bool = False,
    timeout: float | None = None,
    cold: bool = False,
    jobs: int | None = None,
    ray: str | None = None,
    profile: bool = True,
    traces: bool = False,
    progress: bool = False,
) -> ExplainResult:
    """Run `good` and `bad`, and say where they differ in time, memory and behaviour.

    The keywords are the flags of `trainbisect explain`, as in `find`. Raises SetupError for bad input.
    """
    flags = flags_from(locals())
    with calling(flags) as observer:
        record = redacted(make_explanation(explain_request(flags["good"], flags["bad"], flags), observer))
        return result_of(ExplainResult, explanation_json(record), explanation_markdown(record))

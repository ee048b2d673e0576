"""One function for each command. Editors and type checkers read their keywords from __init__.pyi."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from trainbisect.api.keywords import AnyPath, keywords_for, revision_or_file, text, texts
from trainbisect.api.results import CompareResult, ExplainResult, FindResult, RunResult, result_of
from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import secrets_of
from trainbisect.commands.clean import cache_kept_small, cache_limit
from trainbisect.commands.compare import compare as make_comparison
from trainbisect.commands.explain import explain as make_explanation
from trainbisect.commands.find import find as make_search
from trainbisect.commands.requests.building import compare_request, explain_request, find_request, sweep_request
from trainbisect.commands.requests.flags import COMPARE_FLAGS, EXPLAIN_FLAGS, FIND_FLAGS, RUN_FLAGS
from trainbisect.commands.requests.paths import require_writable
from trainbisect.commands.saved import save
from trainbisect.commands.sweep.run import sweep
from trainbisect.config.folders import close_caches
from trainbisect.report.compare.json import comparison_json
from trainbisect.report.compare.markdown import comparison_markdown
from trainbisect.report.explain.json import explanation_json
from trainbisect.report.explain.markdown import explanation_markdown
from trainbisect.report.find.json import search_json
from trainbisect.report.find.markdown import search_markdown
from trainbisect.report.progress import ProgressDisplay
from trainbisect.report.sweep.json import sweep_json
from trainbisect.report.sweep.markdown import sweep_markdown
from trainbisect.store.searches import save_search
from trainbisect.values.flags import Switch
from trainbisect.values.progress import Observer
from trainbisect.values.records.comparison import ComparisonRecord
from trainbisect.values.records.redacted import redacted
from trainbisect.values.records.search import SearchRecord

_PROGRESS = Switch("Show each run on stderr.", name="progress")
# Two calls at once would disturb each other's timings, and a process has only one hold on the cache and on Ray.
_TURN = threading.Lock()


@keywords_for(*FIND_FLAGS, _PROGRESS)
def find(ends: str | None = None, **flags: Any) -> FindResult:
    """Find the commit or release in `ends`, which is "GOOD..BAD", that moved a metric.

    The keywords are the flags of `trainbisect find`; `requirements` is --with, and `command` the words after --.
    `progress` shows each run on stderr. Raises SetupError for bad input, never for a verdict.
    """
    ends = None if ends is None else text("ends", ends)
    with _calling(flags, ends or "") as observer:
        request = find_request(ends, flags)
        require_writable(flags["results"])
        record = redacted(make_search(request, observer))
        name = _saved_id(record) if flags["save"] else None
        if flags["results"]:
            save_search(flags["results"], record)
        return result_of(FindResult, search_json(record), search_markdown(record), id=name)


@keywords_for(*COMPARE_FLAGS, _PROGRESS)
def compare(base: str | None = None, head: str | None = None, **flags: Any) -> CompareResult:
    """Run `base` and `head` in turn until it is clear whether anything regressed.

    The keywords are the flags of `trainbisect compare`, as in `find`. Raises SetupError for bad input.
    """
    base, head = ("" if value is None else text(name, value) for name, value in (("base", base), ("head", head)))
    with _calling(flags, base, head) as observer:
        record = redacted(make_comparison(compare_request(base, head, flags), observer))
        name = _saved_id(record) if flags["save"] else None
        return result_of(CompareResult, comparison_json(record), comparison_markdown(record), id=name)


@keywords_for(*RUN_FLAGS, _PROGRESS)
def run(ranges: str | Sequence[str], **flags: Any) -> RunResult:
    """Measure each of `ranges`, which is "OLD..NEW" or one revision, into the folder `results`.

    The keywords are the flags of `trainbisect run`, as in `find`. Raises SetupError for bad input, and after the rest
    is stored, if a configuration could not be set up or a search could not run.
    """
    ranges = texts("ranges", ranges)
    with _calling(flags, *ranges) as observer:
        request = sweep_request(ranges, flags)
        require_writable(request.results)
        record = redacted(sweep(request, observer))
        record.require_all_set_up()
        return result_of(RunResult, sweep_json(record), sweep_markdown(record))


@keywords_for(*EXPLAIN_FLAGS, _PROGRESS)
def explain(good: AnyPath | None = None, bad: AnyPath | None = None, **flags: Any) -> ExplainResult:
    """Run `good` and `bad`, and say where they differ in time, memory and behaviour.

    The keywords are the flags of `trainbisect explain`, as in `find`. Raises SetupError for bad input.
    """
    good, bad = (
        "" if value is None else revision_or_file(name, value) for name, value in (("good", good), ("bad", bad))
    )
    with _calling(flags, good, bad) as observer:
        record = redacted(make_explanation(explain_request(good, bad, flags), observer))
        return result_of(ExplainResult, explanation_json(record), explanation_markdown(record))


@contextmanager
def _calling(flags: Mapping[str, Any], *revisions: str) -> Iterator[Observer]:
    """Sets up one call, and releases all that it held, since the user's process goes on afterwards."""
    given = (each for value in flags.values() for each in (value if isinstance(value, tuple) else [value]))
    words = [*revisions, *(each for each in given if isinstance(each, str))]
    with _TURN, secrets_of(words), ExitStack() as stack:
        stack.callback(close_caches)  # or an open notebook would keep `trainbisect clean` from ever running
        try:
            with cache_kept_small(cache_limit()):
                yield stack.enter_context(ProgressDisplay()) if flags["progress"] else Observer()
        except OSError as error:
            raise SetupError.from_system(error) from None


def _saved_id(record: SearchRecord | ComparisonRecord) -> str | None:
    try:
        return save(record)
    except SetupError as error:
        # Not warnings.warn, which a filter can turn into an exception that loses the result.
        logging.getLogger("trainbisect").warning("%s", error)
        return None

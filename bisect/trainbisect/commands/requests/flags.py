"""Which flags each command takes. The command line and the Python API both read these lists."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.values.flags import Flag, OutputFolder, Switch, WorkloadKind, flags_of
from trainbisect.values.options import (
    CompareRequest,
    EnvironmentOptions,
    ExplainRequest,
    FindRequest,
    HistoryOptions,
    RunOptions,
    SweepRequest,
    VerdictOptions,
    WorkloadOptions,
)


def _only(flags: Sequence[Flag], *names: str) -> tuple[Flag, ...]:
    by_name = {flag.name: flag for flag in flags}
    return tuple(by_name[name] for name in names)


def _without(flags: Sequence[Flag], *names: str) -> tuple[Flag, ...]:
    left_out = _only(flags, *names)
    return tuple(flag for flag in flags if flag not in left_out)


def _with_help(flags: Sequence[Flag], **helps: str) -> tuple[Flag, ...]:
    return tuple(replace(flag, help=helps.get(flag.name, flag.help)) for flag in flags)


_REPO, _PACKAGE = _only(flags_of(HistoryOptions), "repo", "package")
_WORKLOAD = flags_of(WorkloadOptions)
_RUNNING = flags_of(EnvironmentOptions, RunOptions)
_UNJUDGED = _without(_RUNNING, "fresh", "in_a_row")  # for commands that compare no timings
_VERDICT = flags_of(VerdictOptions)
_METRIC = _only(_VERDICT, "metrics", "higher_is_better", "lower_is_better")
_STOPPING = tuple(flag for flag in _VERDICT if flag not in _METRIC)
_SAVE = Switch("Do not keep this for `trainbisect list` and `show`.", name="save", default=True)
_RESULTS = OutputFolder("Keep the search here, for the site.", name="results")

FIND_FLAGS = (*flags_of(HistoryOptions), *_WORKLOAD, *_VERDICT, *_RUNNING, *flags_of(FindRequest), _RESULTS, _SAVE)
COMPARE_FLAGS = _with_help(
    (*flags_of(HistoryOptions), *_WORKLOAD, *_VERDICT, *_RUNNING, *flags_of(CompareRequest), _SAVE),
    metrics="Judge only this one; repeatable.  [default: the benchmark's gated ones, or all with a known direction]",
    min_effect="The worsening that fails the gate, as 0.05 or 5%.  [default: each metric's own tolerance]",
    fresh="With --find: ignore the journal. The comparison itself always does.",
)
EXPLAIN_FLAGS = (*flags_of(HistoryOptions), *_WORKLOAD, *_UNJUDGED, *flags_of(ExplainRequest))
RUN_FLAGS = _with_help(
    (_REPO, _PACKAGE, *flags_of(SweepRequest), *_STOPPING, *_RUNNING),
    repo="[default: that of trainbisect.toml, or huggingface/transformers]",
    package="Measure its releases on the index, in place of commits.",
    confidence="With --find: stop a search when this sure.",
    min_effect="With --find: leave smaller steps alone, as 0.2 or 20%.  [default: 5% for timings, else 1%]",
    max_measurements="With --find: give up on a search after this many runs.  [default: 600]",
    fresh="Also measure what is stored already, and with --find search those commits again.",
)
RUN_SEARCH_FLAGS = (*_only(RUN_FLAGS, "max_searches"), *_STOPPING)  # those that mean nothing without --find
CHECK_FLAGS = (
    replace(_REPO, help="The repository whose HEAD is judged.  [default: .]", metavar="PATH"),
    *_WORKLOAD,
    *_VERDICT,
    *_RUNNING,
)
# cli/metrics.py reads the command itself.
METRICS_FLAGS = (_REPO, _PACKAGE, *_without(_WORKLOAD, "command"), *_METRIC, *_UNJUDGED)
DOCTOR_FLAGS = _only(_RUNNING, "index_url", "offline")
INIT_FLAGS = (
    *(flag for flag in _WORKLOAD if WorkloadKind.COMMAND in flag.only_for),
    *_METRIC,
    *_without(_UNJUDGED, "cold", "jobs", "ray"),
)

"""Each command's request."""

from collections.abc import Mapping, Sequence
from typing import Any

from trainbisect.base.errors import SetupError
from trainbisect.commands.requests.options import filled, options_from, split_param, split_range
from trainbisect.values.flags import flags_of
from trainbisect.values.options import (
    PARAMS_WITH_FLAGS,
    CompareRequest,
    ExplainRequest,
    FindRequest,
    Options,
    SweepRequest,
)


def find_request(ends: str | None, flags: Mapping[str, Any]) -> FindRequest:
    good = bad = ""
    if flags["good_env"] is None and flags["bad_env"] is None:
        if ends is None:
            advice = "GOOD..BAD, or --good-env old.txt --bad-env new.txt"
            raise SetupError("there is no range to search", next_step=advice)
        good, bad = split_range(ends, needs_good=False)
    elif ends is not None:
        raise SetupError(f"{ends} and --good-env name two different histories", next_step="keep one of them")
    return filled(FindRequest, flags, good=good, bad=bad, options=options_from(flags))


def compare_request(base: str | None, head: str | None, flags: Mapping[str, Any]) -> CompareRequest:
    request = filled(CompareRequest, flags, base=base or "", head=head or "", options=options_from(flags))
    _require_two_sides((base, head), request.options, "compare", "BASE HEAD")
    return request


def explain_request(good: str | None, bad: str | None, flags: Mapping[str, Any]) -> ExplainRequest:
    request = filled(ExplainRequest, flags, good=good or "", bad=bad or "", options=options_from(flags))
    if not (request.traces and good and bad):
        _require_two_sides((good, bad), request.options, "explain", "GOOD BAD")
    if request.traces and (request.options != Options() or not request.profile):
        advice = "trainbisect explain --traces GOOD.json BAD.json, with only --json, --markdown or --html"
        raise SetupError("--traces runs nothing, so it takes no workload, history or environment", next_step=advice)
    return request


def sweep_request(ranges: Sequence[str], flags: Mapping[str, Any]) -> SweepRequest:
    if not (ranges and flags["bench"]):
        raise SetupError("there is nothing to measure", next_step="a range or a revision, and a benchmark")
    spans = tuple(split_range(text) if ".." in text else (text,) for text in ranges)
    params = {name: flags[name] for name in PARAMS_WITH_FLAGS if name in flags}
    for name, value in map(split_param, flags["params"]):
        params[name] = (*params.get(name, ()), value)
    # Here --bench and the parameters take several values, which the shared options cannot hold.
    own = {flag.name for flag in flags_of(SweepRequest)}
    options = options_from({name: value for name, value in flags.items() if name not in own})
    return filled(SweepRequest, flags, spans=spans, benches=flags["bench"], params=params, options=options)


def _require_two_sides(names: tuple[str | None, str | None], options: Options, command: str, usage: str) -> None:
    if options.history.is_upgrade:
        if any(names):
            raise SetupError(f"{names[0]} and --good-env name two different histories", next_step="keep one of them")
    elif ".." in (names[0] or ""):
        raise SetupError(f"{command} takes two revisions, not a range", next_step=f"trainbisect {command} {usage}")
    elif not all(names):
        advice = f"trainbisect {command} {usage}, or --good-env old.txt --bad-env new.txt"
        raise SetupError(f"{command} needs two revisions", next_step=advice)

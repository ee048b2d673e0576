"""The command line that repeats a request, for its report."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.base.redaction import command_text
from trainbisect.values.history import History
from trainbisect.values.options import CompareRequest, FindRequest, Options, VerdictOptions, param_words
from trainbisect.values.revision import Revision


def find_command(request: FindRequest) -> str:
    ends = [] if request.options.history.good_env else [f"{request.good}..{request.bad}"]
    return _command(["find", *ends], request.options, hunks=request.hunks)


def lasting_find_command(request: FindRequest, history: History, good: Revision, bad: Revision) -> str:
    """HEAD~1 and main will mean other commits by the time that somebody repeats it."""
    names = history.lasting_name(request.good, good), history.lasting_name(request.bad, bad)
    return find_command(replace(request, good=names[0], bad=names[1]))


def compare_command(request: CompareRequest, history: History, base: Revision, head: Revision) -> str:
    names = history.lasting_name(request.base, base), history.lasting_name(request.head, head)
    return _command(["compare", *names], request.options)


def _command(start: Sequence[str], options: Options, **further: object) -> str:
    """It leaves out --fresh and --max-measurements, which bear on the effort and not on the answer."""
    workload, verdict = dict(vars(options.workload)), options.verdict
    command, params = workload.pop("command"), workload.pop("params")
    flags = {**vars(options.history), "bench": workload.pop("bench"), "asv": workload.pop("asv")}
    flags |= {"params": param_words(params), **workload, **vars(options.environment)}
    flags |= {"with": flags.pop("requirements"), **vars(options.run), "fresh": None, "metric": verdict.metrics}
    if verdict.direction is not None:
        flags[f"{verdict.direction.value}-is-better"] = True
    if verdict.confidence != VerdictOptions.confidence:
        flags["confidence"] = str(verdict.confidence)
    flags |= {"min_effect": verdict.min_effect and f"{verdict.min_effect * 100:g}%", **further}
    words = [word for name, value in flags.items() for word in _words(f"--{name.replace('_', '-')}", value)]
    return command_text(["trainbisect", *start, *words, *(["--", *command] if command else [])])


def _words(flag: str, value: object) -> list[str]:
    if isinstance(value, list):  # already spelled
        return value
    if isinstance(value, tuple):
        return [word for each in value for word in (flag, each)]
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    return [flag, f"{value:g}" if isinstance(value, float) else str(value)]

"""The command line that repeats a request, for its report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from trainbisect.base.redaction import command_text
from trainbisect.values.flags import flags_of
from trainbisect.values.history import History
from trainbisect.values.options import CompareRequest, FindRequest, param_words
from trainbisect.values.revision import Revision


def find_command(request: FindRequest) -> str:
    ends = [] if request.options.history.good_env else [f"{request.good}..{request.bad}"]
    return _command(["find", *ends], request)


def lasting_find_command(request: FindRequest, history: History, good: Revision, bad: Revision) -> str:
    """HEAD~1 and main will mean other commits by the time that somebody repeats it."""
    names = history.lasting_name(request.good, good), history.lasting_name(request.bad, bad)
    return find_command(replace(request, good=names[0], bad=names[1]))


def compare_command(request: CompareRequest, history: History, base: Revision, head: Revision) -> str:
    names = history.lasting_name(request.base, base), history.lasting_name(request.head, head)
    return _command(["compare", *(() if request.options.history.is_upgrade else names)], request)


def _command(start: Sequence[str], request: FindRequest | CompareRequest) -> str:
    options = request.options
    words = [word for group in (*vars(options).values(), request) for word in _words(group)]
    command = ["--", *options.workload.command] if options.workload.command else []
    return command_text(["trainbisect", *start, *words, *command])


def _words(group: object) -> Iterator[str]:
    """The flags that give one of the dataclasses of values/options.py its values."""
    flags = {flag.name: flag for flag in flags_of(type(group)) if flag.affects_answer}
    for name, value in vars(group).items():
        if name == "params":
            yield from param_words(value)
        elif name == "direction" and value is not None:
            yield f"--{value.value}-is-better"
        elif name in flags and name != "command" and value != flags[name].default:
            yield from flags[name].words(value)

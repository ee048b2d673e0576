"""Makes click's options from the declared flags, and holds the options that only the command line has."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from trainbisect.values.flags import Amount, CommandWords, Count, ExistingFile, Flag, OutputFolder, Switch

Function = TypeVar("Function", bound=Callable[..., Any])

output_file = click.Path(dir_okay=False, writable=True, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the report.")
markdown_option = click.option("--markdown", type=output_file, help="Also write the report to this file, in Markdown.")
html_option = click.option("--html", type=output_file, help="Also write the report to this file, as one page.")


def options_for(flags: Sequence[Flag]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for flag in reversed(flags):
            function = _option(flag)(function)
        return function

    return decorate


def two_sides(first: str | None, second: str | None, flags: dict[str, Any]) -> tuple[str | None, str | None]:
    """Two environments take the place of revisions, so the command's first words were parsed as those."""
    if flags["good_env"] is None and flags["bad_env"] is None:
        return first, second
    flags["command"] = (*(word for word in (first, second) if word is not None), *flags["command"])
    return None, None


def _option(flag: Flag) -> Callable[[Function], Function]:
    if isinstance(flag, CommandWords):
        return click.argument(flag.name, nargs=-1, metavar=flag.metavar)
    settings: dict[str, Any]
    if isinstance(flag, Switch):
        settings = {"is_flag": True, "callback": lambda _context, _option, given: given != flag.default}
    else:
        settings = {"type": _type(flag), "metavar": flag.metavar, "multiple": flag.takes_several}
        if flag.default not in (None, ()):
            settings |= {"default": flag.default, "show_default": True}
    return click.option(flag.option, flag.name, required=flag.required, help=flag.help, **settings)


def _type(flag: Flag) -> "click.ParamType[Any]":
    match flag:
        case Count():
            return click.IntRange(flag.least)
        case Amount():
            return _NumberType(flag)
        case ExistingFile():
            return click.Path(exists=True, dir_okay=False, path_type=Path)
        case OutputFolder():
            return click.Path(file_okay=False, path_type=Path)
    return click.STRING


class _NumberType(click.FloatRange):
    """A FloatRange, so that --help shows the bounds."""

    def __init__(self, flag: Amount) -> None:
        super().__init__(flag.above, flag.below, min_open=True, max_open=True)
        self._flag = flag

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return self._flag.read(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)

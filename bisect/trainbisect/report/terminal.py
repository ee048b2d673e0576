"""The layout that the reports for a terminal share."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from trainbisect.base.text import printable


def labelled(label: str, text: str, style: str = "") -> Text:
    return Text.assemble((f"  {label:<12} ", "dim"), (printable(text), style))


def command_lines(heading: str, command: str) -> list[Text]:
    return [Text(heading), Text(f"  {printable(command)}", "cyan")]


def print_lines(lines: Iterable[Text]) -> None:
    Console(highlight=False, soft_wrap=True).print(Text("\n").join([Text(), *lines]))

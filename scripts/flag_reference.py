"""Writes the tables of flags in docs/reference.md, from the command line's own help.

python scripts/flag_reference.py
"""

import re
from collections.abc import Iterator
from pathlib import Path

import click

from trainbisect.cli.main import trainbisect

PAGE = Path(__file__).parent.parent / "docs/reference.md"
START, END = "<!-- Written by scripts/flag_reference.py. -->\n", "<!-- End of the written part. -->\n"


def rows(command: click.Command) -> Iterator[str]:
    context = click.Context(command)
    for option in command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            default = option.get_help_extra(context).get("default")
            meaning = f"{option.help or ''} [default: {default}]" if default else option.help or ""
            yield f"| `{record[0]}` | {as_markdown(meaning)} |"


def as_markdown(meaning: str) -> str:
    meaning = re.sub(r"\s*\[default: (.*)\]", r" (default: \1)", meaning).strip()
    meaning = re.sub(r"'(\S[^']*<[^']*)'", r"`\1`", meaning)  # a pattern's <name> would be taken for HTML
    return re.sub(r"(?<![`\w])--[\w-]*", r"`\g<0>`", meaning)


def tables() -> str:
    listed: set[str] = set()
    lines = []
    for name, command in trainbisect.commands.items():
        if new := [row for row in rows(command) if row not in listed]:
            listed.update(new)
            lines += ["", f"| `{name}` | |", "|---|---|", *new]
    return "\n".join([*lines, "", ""])


def updated(page: str) -> str:
    return page[: page.index(START)] + START + tables() + page[page.index(END) :]


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))

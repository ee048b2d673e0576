"""The text of repro.sh."""

import re
import shlex
from collections.abc import Iterable

import jinja2

from trainbisect.base.text import printable
from trainbisect.report.repro.wording import MOST_LISTED, left_out_lines, title
from trainbisect.values.records.reproduction import RESULTS_HEADING, Recipe
from trainbisect.values.records.search import Change, SearchRecord

_PLACEHOLDER = re.compile(r"\{(seed|tmp|source|SECRET_\d+)\}")
_SHELL_VARIABLES = {"seed": "$round", "tmp": "$run/tmp", "source": "$project"}


def script_text(record: SearchRecord, change: Change, recipe: Recipe) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("trainbisect.report.repro"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(quoted=shlex.quote, words=shell_words, comment=_comment, under=_under)
    return templates.get_template("repro.sh.jinja").render(
        recipe=recipe,
        title=title(record, change, [recipe.good, recipe.bad]),
        left_out=left_out_lines(recipe.left_out),
        missing=recipe.missing_files[:MOST_LISTED],
        heading=RESULTS_HEADING,
        names_source=any("{source}" in word for word in (*recipe.command, *recipe.variables.values())),
        packages={pin.partition("==")[0] for side in recipe.sides.values() for pin in side.pins},
    )


def shell_words(words: Iterable[str]) -> str:
    """Quoted for a shell, with the script's variables in place of {tmp} and the like."""
    return " ".join(map(_word, words))


def _word(word: str) -> str:
    pieces = _PLACEHOLDER.split(word)
    pieces[::2] = (shlex.quote(text) if text else "" for text in pieces[::2])
    pieces[1::2] = (f'"{_SHELL_VARIABLES.get(name, f"${{{name}:-}}")}"' for name in pieces[1::2])
    return "".join(pieces) or "''"


def _under(place: str, folder: str) -> str:
    """A relative path, after that of a folder which is spelled with the script's variables."""
    if place == ".":
        return f'"{folder}"'
    return f'"{folder}/{place}"' if shlex.quote(place) == place else f'"{folder}"/{shlex.quote(place)}'


def _comment(text: str) -> str:
    return " ".join(printable(text).split())

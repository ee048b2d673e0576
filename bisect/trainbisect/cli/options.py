"""The options that the measuring commands share."""

import math
import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import click

from trainbisect.base.errors import SetupError
from trainbisect.values.metric import Direction
from trainbisect.values.options import Target

Function = TypeVar("Function", bound=Callable[..., Any])


class Number(click.FloatRange):
    """A finite number in a range. With `percent`, "5%" is 0.05."""

    def __init__(self, most: float | None = None, least: float = 0, percent: bool = False) -> None:
        super().__init__(least, most, min_open=True, max_open=True)
        self._percent = percent

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            number = float(value[:-1]) / 100 if self._percent and str(value).endswith("%") else float(value)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a number", param, ctx)
        if self._percent and number >= 1:
            self.fail(f"{value} is 100% or more; write a percentage with its sign, such as 5%", param, ctx)
        return float(super().convert(number, param, ctx))


def _stacked(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


repo_option = click.option("--repo", metavar="PATH_OR_URL", help="Use the commits of this git repository.")
package_option = click.option(
    "--package", metavar="NAME", help="Use this package's PyPI releases.  [default: transformers]"
)

workload_options = _stacked(
    click.option("--bench", metavar="NAME", help="A benchmark of the suite, such as mlm. Or give a command after --."),
    click.option("--device", metavar="DEVICE", help="cpu, cuda, xla-cpu or xla-gpu.  [default: cpu]"),
    click.option("--precision", metavar="PRECISION", help="fp32, fp16 or bf16.  [default: the benchmark's first]"),
    click.option("--size", metavar="SIZE", help="tiny or full.  [default: tiny]"),
    click.option("--model", metavar="NAME", help="The benchmark's model."),
    click.option(
        "--data", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A text file, for --size full."
    ),
    click.option("--runtime", metavar="NAME", help="torch, or ort for ONNX Runtime, where the benchmark has both."),
    click.option("--max-steps", type=click.IntRange(1), metavar="N", help="Train the benchmark for this many steps."),
    click.option(
        "--stop-after-steps", type=click.IntRange(1), metavar="N", help="End your command's Trainer after N steps."
    ),
    click.option("--allow-output-dir", is_flag=True, help="Let every run of your command use one output folder."),
    click.option("--allow-trackers", is_flag=True, help="Let your command report to trackers, and push to the Hub."),
)

environment_options = _stacked(
    click.option("--python", metavar="PATH", help="Use this interpreter and its packages, and never change them."),
    click.option("--with", "requirements", metavar="REQUIREMENT", multiple=True, help="Add or pin a dependency."),
    click.option("--index-url", metavar="URL", help="A package index to use in place of PyPI."),
    click.option("--timeout", type=Number(), metavar="SECONDS", help="The limit for one measurement."),
    click.option("--cold", is_flag=True, help="Take no shortcut: start every run afresh, and trace nothing."),
    click.option(
        "--jobs",
        type=click.IntRange(1),
        metavar="N",
        help="Measure this many revisions at once, each on its own GPU or cores.",
    ),
    click.option("--ray", metavar="ADDRESS", help="Measure on a Ray cluster; `local` starts one on loopback."),
)

metric_options = _stacked(
    click.option("--metric", "metrics", metavar="NAME", multiple=True, help="Repeatable.  [default: all that differ]"),
    click.option("--higher-is-better", is_flag=True, help="Where the metric's name does not tell."),
    click.option("--lower-is-better", is_flag=True, help="Where the metric's name does not tell."),
)

stopping_options = _stacked(
    click.option(
        "--confidence",
        type=Number(least=0.5, most=1, percent=True),
        default=0.99,
        metavar="P",
        help="Stop when this sure.  [default: 0.99]",
    ),
    click.option(
        "--min-effect",
        type=Number(most=1, percent=True),
        metavar="SHARE",
        help="The smallest change worth finding, as 0.05 or 5%.  [default: 5% if noisy, otherwise any]",
    ),
    click.option("--max-measurements", type=click.IntRange(2), metavar="N", help="Give up after this many runs."),
    click.option("--fresh", is_flag=True, help="Ignore the measurements in the journal."),
)

output_file = click.Path(dir_okay=False, writable=True, path_type=Path)
output_options = _stacked(
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the report."),
    click.option("--markdown", type=output_file, help="Also write the report to this file, in Markdown."),
)

command_argument = click.argument("command", nargs=-1, metavar="[-- COMMAND...]")


def target_from(options: dict[str, Any]) -> Target:
    return Target(**{field.name: options[field.name] for field in fields(Target) if field.name in options})


def direction_from(options: dict[str, Any]) -> Direction | None:
    if options["higher_is_better"] and options["lower_is_better"]:
        raise SetupError("--higher-is-better and --lower-is-better contradict each other", next_step="keep one")
    if options["higher_is_better"]:
        return Direction.HIGHER_IS_BETTER
    return Direction.LOWER_IS_BETTER if options["lower_is_better"] else None


def settings_from(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in ("confidence", "min_effect", "max_measurements") if options[name]}


def split_range(text: str) -> tuple[str, str]:
    good, dots, bad = text.partition("..")
    if not (good and dots and bad) or bad.startswith(".") or ".." in bad:
        raise SetupError(f"{text!r} is not a range", next_step="GOOD..BAD, such as 4.24.0..4.27.4 or v1.0..main")
    return good, bad


def require_writable(*paths: Path | None) -> None:
    """Checked before the search, which may take hours."""
    for path in filter(None, paths):
        nearest = next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())
        if not os.access(nearest, os.W_OK) or not (nearest.is_dir() or nearest == path.absolute()):
            raise SetupError(f"{path} cannot be written", next_step="choose a place in a folder of your own")


def write_output(path: Path, text: str) -> None:
    """In place, since the path may be a pipe, or a file that a CI job is holding open."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")

"""The options that the measuring commands share."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import click

from trainbisect.base.errors import SetupError
from trainbisect.values.metric import Direction
from trainbisect.values.options import PARAMS_WITH_FLAGS, Options, VerdictOptions

Function = TypeVar("Function", bound=Callable[..., Any])


class NumberType(click.FloatRange):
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

_benchmark_options = _stacked(
    click.option(
        "--bench", metavar="NAME", help="A benchmark of trainbisect.toml, or a built-in one. Or a command after --."
    ),
    click.option("--asv", metavar="NAME", help="A benchmark of the project's own asv suite."),
    click.option("--param", metavar="NAME=VALUE", multiple=True, help="A parameter of the benchmark. Repeatable."),
    click.option("--device", metavar="DEVICE", help="cpu, cuda, xla-cpu or xla-gpu.  [default: cpu]"),
    click.option("--precision", metavar="PRECISION", help="fp32, fp16 or bf16.  [default: the benchmark's first]"),
    click.option("--size", metavar="SIZE", help="tiny or full.  [default: tiny]"),
    click.option("--model", metavar="NAME", help="The benchmark's model."),
    click.option(
        "--data", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A text file, for --size full."
    ),
    click.option("--runtime", metavar="NAME", help="torch, or ort for ONNX Runtime, where the benchmark has both."),
    click.option("--max-steps", type=click.IntRange(1), metavar="N", help="Train the benchmark for this many steps."),
)
command_options = _stacked(
    click.option(
        "--stop-after-steps", type=click.IntRange(1), metavar="N", help="End your command's training after N steps."
    ),
    click.option("--allow-output-dir", is_flag=True, help="Let every run of your command use one output folder."),
    click.option("--allow-trackers", is_flag=True, help="Let your command report to trackers, and push to the Hub."),
    click.option(
        "--pattern",
        metavar="REGEX",
        multiple=True,
        help=r"Read its named groups from your command's output, as in 'took (?P<seconds>\S+)'. Repeatable.",
    ),
    click.option(
        "--metrics-file",
        metavar="PATH",
        help="Read this JSON, JSON lines or CSV file after each run. It may hold {tmp}.",
    ),
)
workload_options = _stacked(_benchmark_options, command_options)

dependency_options = _stacked(
    click.option("--python", metavar="PATH", help="Use this interpreter and its packages, and never change them."),
    click.option("--with", "requirements", metavar="REQUIREMENT", multiple=True, help="Add or pin a dependency."),
    click.option("--index-url", metavar="URL", help="A package index to use in place of PyPI."),
    click.option("--timeout", type=NumberType(), metavar="SECONDS", help="The limit for one measurement."),
)
environment_options = _stacked(
    dependency_options,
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
        type=NumberType(least=0.5, most=1, percent=True),
        default=VerdictOptions.confidence,
        metavar="P",
        help="Stop when this sure.  [default: 0.99]",
    ),
    click.option(
        "--min-effect",
        type=NumberType(most=1, percent=True),
        metavar="SHARE",
        help="The smallest change worth finding, as 0.05 or 5%.  [default: what the noise allows, at most 5%]",
    ),
    click.option("--max-measurements", type=click.IntRange(2), metavar="N", help="Give up after this many runs."),
    click.option("--fresh", is_flag=True, help="Ignore the measurements in the journal."),
)

output_file = click.Path(dir_okay=False, writable=True, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the report.")
output_options = _stacked(
    json_option,
    click.option("--markdown", type=output_file, help="Also write the report to this file, in Markdown."),
)

command_argument = click.argument("command", nargs=-1, metavar="[-- COMMAND...]")


def options_from(flags: Mapping[str, Any]) -> Options:
    """Sorts a command's flags by subject. Those that it does not have keep their defaults."""
    higher, lower = flags.get("higher_is_better"), flags.get("lower_is_better")
    if higher and lower:
        raise SetupError("--higher-is-better and --lower-is-better contradict each other", next_step="keep one")
    direction = Direction.HIGHER_IS_BETTER if higher else Direction.LOWER_IS_BETTER if lower else None
    params = {name: flags[name] for name in PARAMS_WITH_FLAGS if flags.get(name)}
    for name, value in map(split_param, flags.get("param") or ()):
        if params.setdefault(name, value) != value:
            raise SetupError(f"{name} is given as both {params[name]} and {value}", next_step="keep one")
    given = {**flags, "direction": direction, "params": params}

    def group(kind: Any) -> Any:
        return kind(**{each.name: given[each.name] for each in fields(kind) if each.name in given})

    return Options(*map(group, get_type_hints(Options).values()))


def split_param(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise SetupError(f"--param {text!r} is not a name with its value", next_step="--param NAME=VALUE, as in rank=8")
    return name.strip(), value.strip()


def split_range(text: str) -> tuple[str, str]:
    good, dots, bad = text.partition("..")
    if not (good and dots and bad) or bad.startswith(".") or ".." in bad:
        raise SetupError(f"{text!r} is not a range", next_step="GOOD..BAD, such as 4.24.0..4.27.4 or v1.0..main")
    return good, bad

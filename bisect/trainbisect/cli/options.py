"""The options that the measuring commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from trainbisect.commands.requests.numbers import LEAST_COUNTS, RANGES, NumberRange
from trainbisect.values.options import VerdictOptions

Function = TypeVar("Function", bound=Callable[..., Any])


class NumberType(click.FloatRange):
    """A FloatRange, so that --help shows the ends."""

    def __init__(self, numbers: NumberRange) -> None:
        super().__init__(numbers.above, numbers.below, min_open=True, max_open=True)
        self._numbers = numbers

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return self._numbers.read(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def count_type(name: str) -> click.IntRange:
    return click.IntRange(LEAST_COUNTS[name])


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
    click.option(
        "--device",
        metavar="DEVICE",
        help="cpu, cuda, xla-cpu or xla-gpu. For a command, cuda checks that it uses a GPU.  [default: cpu]",
    ),
    click.option("--precision", metavar="PRECISION", help="fp32, fp16 or bf16.  [default: the benchmark's first]"),
    click.option("--size", metavar="SIZE", help="tiny or full.  [default: tiny]"),
    click.option("--model", metavar="NAME", help="The benchmark's model."),
    click.option(
        "--data", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A text file, for --size full."
    ),
    click.option("--runtime", metavar="NAME", help="torch, or ort for ONNX Runtime, where the benchmark has both."),
    click.option(
        "--max-steps", type=count_type("max_steps"), metavar="N", help="Train the benchmark for this many steps."
    ),
)
command_options = _stacked(
    click.option(
        "--stop-after-steps",
        type=count_type("stop_after_steps"),
        metavar="N",
        help="End your command's training after N steps.",
    ),
    click.option("--allow-write", metavar="PATH", multiple=True, help="Let runs really write there. Repeatable."),
    click.option("--allow-output-dir", is_flag=True, help="--allow-write for your command's --output_dir."),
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
        help="Read this JSON, JSON lines or CSV file after each run.",
    ),
)
workload_options = _stacked(_benchmark_options, command_options)

index_options = _stacked(
    click.option(
        "--index-url", metavar="URL", help="A package index to use in place of the one that pip or uv is set to."
    ),
    click.option("--offline", is_flag=True, help="Use only the cache, which `trainbisect prepare` fills."),
)
dependency_options = _stacked(
    click.option("--python", metavar="PATH", help="Use this interpreter and its packages, and never change them."),
    click.option("--with", "requirements", metavar="REQUIREMENT", multiple=True, help="Add or pin a dependency."),
    index_options,
    click.option(
        "--timeout", type=NumberType(RANGES["timeout"]), metavar="SECONDS", help="The limit for one measurement."
    ),
)
environment_options = _stacked(
    dependency_options,
    click.option("--cold", is_flag=True, help="Take no shortcut: start every run afresh, and trace nothing."),
    click.option(
        "--jobs",
        type=count_type("jobs"),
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
        type=NumberType(RANGES["confidence"]),
        default=VerdictOptions.confidence,
        metavar="P",
        help="Stop when this sure.  [default: 0.99]",
    ),
    click.option(
        "--min-effect",
        type=NumberType(RANGES["min_effect"]),
        metavar="SHARE",
        help="The smallest change worth finding, as 0.05 or 5%.  [default: what the noise allows, at most 5%]",
    ),
    click.option(
        "--max-measurements", type=count_type("max_measurements"), metavar="N", help="Give up after this many runs."
    ),
    click.option("--fresh", is_flag=True, help="Ignore the measurements in the journal."),
)

output_file = click.Path(dir_okay=False, writable=True, path_type=Path)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the report.")
output_options = _stacked(
    json_option,
    click.option("--markdown", type=output_file, help="Also write the report to this file, in Markdown."),
)
save_option = click.option("--no-save", is_flag=True, help="Do not keep this for `trainbisect list` and `show`.")

command_argument = click.argument("command", nargs=-1, metavar="[-- COMMAND...]")

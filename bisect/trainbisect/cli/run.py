"""trainbisect run"""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from trainbisect.base.errors import SetupError
from trainbisect.cli import options as shared
from trainbisect.cli.output import print_json, progress_display, require_writable, write_output
from trainbisect.commands.requests.building import sweep_request
from trainbisect.values.options import SweepRequest
from trainbisect.values.records.redacted import redacted

# The shared options that mean something else here.
_HELP = {
    "confidence": "With --find: stop a search when this sure.  [default: 0.99]",
    "min_effect": "With --find: leave smaller steps alone, as 0.2 or 20%.  [default: 5% for timings, else 1%]",
    "max_measurements": "With --find: give up on a search after this many runs.  [default: 600]",
    "fresh": "Also measure what is stored already, and with --find search those commits again.",
}


def _refuse_asv(context: click.Context, option: click.Parameter, name: str | None) -> None:
    if name is not None:
        advice = "`asv run` to measure that suite, and then `trainbisect publish` on its results"
        raise SetupError("run takes no --asv", next_step=advice)


@click.command(name="run", short_help="Measure many commits or releases, for the site.")
@click.argument("ranges", metavar="RANGE...", nargs=-1, required=True)
@click.option("--repo", metavar="PATH_OR_URL", help="[default: that of trainbisect.toml, or huggingface/transformers]")
@click.option("--package", metavar="NAME", help="Measure its releases on the index, in place of commits.")
@click.option("--bench", "benches", metavar="NAME", multiple=True, required=True, help="Such as mlm. Repeatable.")
@click.option("--asv", hidden=True, expose_value=False, is_eager=True, callback=_refuse_asv)
@click.option("--device", "devices", metavar="DEVICE", multiple=True, help="Repeatable.  [default: all that are here]")
@click.option("--precision", "precisions", metavar="PRECISION", multiple=True, help="Repeatable.  [default: all]")
@click.option("--model", "models", metavar="NAME", multiple=True, help="Repeatable.  [default: all, if it has any]")
@click.option("--param", "params", metavar="NAME=VALUE", multiple=True, help="Repeatable.  [default: every value]")
@click.option(
    "--steps", type=shared.count_type("steps"), metavar="N", help="Take N evenly spaced commits of each range."
)
@click.option(
    "--results",
    type=click.Path(file_okay=False, path_type=Path),
    default="results",
    show_default=True,
    help="Where the results go.",
)
@shared.environment_options
@click.option("--find", is_flag=True, help="Go on to bisect each new step, and keep the searches for the site.")
@click.option(
    "--max-searches",
    type=shared.count_type("max_searches"),
    default=SweepRequest.max_searches,
    show_default=True,
    metavar="N",
    help="With --find: leave further steps to the next call.",
)
@shared.stopping_options
@shared.output_options
def command(ranges: tuple[str, ...], **flags: Any) -> int:
    """Measure each RANGE, which is OLD..NEW with both its ends, or one revision. What is stored is not run again.

    \b
      trainbisect run v4.24.0..v4.28.0 --bench mlm --steps 40
      trainbisect run main --bench mlm --device cuda --precision fp16 --precision bf16
      trainbisect run 4.44.2..4.47.0 --package transformers --bench invariants --device cpu
      trainbisect run main --bench lora --find --markdown night.md

    A missing device or precision is skipped, unless it was asked for by name. Exits with 0, also where a commit
    crashes and whatever --find finds, or with 2 (usage or set-up error, or with --find, if no commit has ever run).
    """
    from trainbisect.commands.sweep.run import sweep
    from trainbisect.report.sweep.json import sweep_json
    from trainbisect.report.sweep.markdown import sweep_markdown
    from trainbisect.report.sweep.terminal import sweep_summary

    _refuse_search_flags(flags)
    request = sweep_request(ranges, flags)
    require_writable(request.results, flags["markdown"])
    with progress_display() as progress:
        record = redacted(sweep(request, progress))
    if flags["as_json"]:
        print_json(sweep_json(record))
    else:
        click.echo(sweep_summary(record))
    if flags["markdown"]:
        write_output(flags["markdown"], sweep_markdown(record))
    record.require_all_set_up()
    return 0


def _refuse_search_flags(flags: dict[str, Any]) -> None:
    source = click.get_current_context().get_parameter_source
    for name in () if flags["find"] else ("max_searches", "confidence", "min_effect", "max_measurements"):
        if source(name) is ParameterSource.COMMANDLINE:
            flag = f"--{name.replace('_', '-')}"
            raise SetupError(f"{flag} is for searches, and none was asked for", next_step="add --find, or leave it out")


for _option in command.params:
    if isinstance(_option, click.Option) and _option.name in _HELP:
        _option.help = _HELP[_option.name]

"""trainbisect run"""

from typing import Any

import click
from click.core import ParameterSource

from trainbisect.base.errors import SetupError
from trainbisect.cli import options as shared
from trainbisect.cli.output import print_json, progress_display, write_output
from trainbisect.commands.requests.building import sweep_request
from trainbisect.commands.requests.flags import RUN_FLAGS, RUN_SEARCH_FLAGS
from trainbisect.commands.requests.paths import require_writable
from trainbisect.values.records.redacted import redacted


def _refuse_asv(context: click.Context, option: click.Parameter, name: str | None) -> None:
    if name is not None:
        advice = "`asv run` to measure that suite, and then `trainbisect publish` on its results"
        raise SetupError("run takes no --asv", next_step=advice)


@click.command(name="run", short_help="Measure many commits or releases, for the site.")
@click.argument("ranges", metavar="RANGE...", nargs=-1, required=True)
@shared.options_for(RUN_FLAGS)
@click.option("--asv", hidden=True, expose_value=False, is_eager=True, callback=_refuse_asv)
@shared.json_option
@shared.markdown_option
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
    given = [flag.option for flag in RUN_SEARCH_FLAGS if source(flag.name) is ParameterSource.COMMANDLINE]
    if given and not flags["find"]:
        raise SetupError(f"{given[0]} is for searches, and none was asked for", next_step="add --find, or leave it out")

"""trainbisect metrics"""

from typing import Any

import click

from trainbisect.base.errors import SetupError
from trainbisect.cli import options as shared
from trainbisect.cli.output import print_json, progress_display
from trainbisect.commands.requests.flags import METRICS_FLAGS
from trainbisect.commands.requests.options import options_from
from trainbisect.values.records.redacted import redacted


class _CommandAfterDashes(click.Command):
    """The revision is optional, so only the dashes can tell it from the command's first word."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:at])
        ctx.params["command"] = tuple(args[at + 1 :])
        return rest


@click.command(name="metrics", cls=_CommandAfterDashes, short_help="Run once, and list the metrics that were found.")
@click.argument("revisions", metavar="[REVISION] [-- COMMAND...]", nargs=-1)
@shared.options_for(METRICS_FLAGS)
@shared.json_option
def command(revisions: tuple[str, ...], **flags: Any) -> int:
    """Run once, and list each metric with its value, unit and direction, and the line or hook that it came from.

    Without a revision, --repo or --package, your command runs as it is, in your own environment. With --repo alone it
    runs at HEAD, and with --package alone at the latest release.

    \b
      trainbisect metrics -- python train.py
      trainbisect metrics 4.46.0 --stop-after-steps 20 --metric loss@10 -- python train.py --output_dir out

    Exits with 0, or with 2 (usage or set-up error, or the run failed).
    """
    from trainbisect.commands.metrics import list_metrics
    from trainbisect.report.metrics import listing_json, print_listing

    if len(revisions) > 1 or any(".." in each for each in revisions):
        raise SetupError(
            f"metrics takes one revision, not {' '.join(revisions)}",
            next_step="trainbisect metrics [REVISION] -- python train.py",
        )
    with progress_display() as progress:
        listing = redacted(list_metrics(next(iter(revisions), None), options_from(flags), progress))
    if flags["as_json"]:
        print_json(listing_json(listing))
    else:
        print_listing(listing)
    return 0

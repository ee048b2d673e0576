"""trainbisect find"""

import json
import re
from pathlib import Path
from typing import Any

import click

from trainbisect.base.errors import SetupError
from trainbisect.cli import options as shared
from trainbisect.values.records.search import Verdict

EXIT_CODES = {Verdict.FOUND: 0, Verdict.NO_CHANGE: 1, Verdict.INCONCLUSIVE: 3}


@click.command(name="find", short_help="Find the commit or release that moved a metric.")
@click.argument("ends", metavar="GOOD..BAD", required=False)
@shared.repo_option
@shared.package_option
@click.option(
    "--good-env", metavar="PATH", help="In place of GOOD..BAD: a `pip freeze` file or a python that was good."
)
@click.option(
    "--bad-env", metavar="PATH", help="The same, from after the upgrade. Finds the package, then its release."
)
@shared.workload_options
@shared.metric_options
@shared.environment_options
@shared.stopping_options
@click.option("--hunks", is_flag=True, help="Go on to the fewest hunks whose reversal restores the good value.")
@click.option("--patch", type=shared.output_file, help="Write that reversal to this file. Implies --hunks.")
@click.option("--no-explain", is_flag=True, help="Leave out the two runs that say what differs in behaviour.")
@shared.output_options
@click.option("--html", type=shared.output_file, help="Also write the report to this file, as one page.")
@click.option("--results", type=click.Path(file_okay=False, path_type=Path), help="Keep the search here, for the site.")
@shared.command_argument
def command(ends: str | None, **options: Any) -> int:
    """Find the commit or release between GOOD and BAD that moved a metric.

    \b
      trainbisect find 4.24.0..4.27.4 --bench mlm --device xla-cpu --precision fp16 --metric loss_scale
      trainbisect find v1.0..main --repo . --metric loss -- python {source}/train.py --output_dir {tmp}
      trainbisect find --good-env old.txt --bad-env new.txt --stop-after-steps 30 -- python train.py --output_dir {tmp}

    Exits with 0 (found), 1 (no change), 2 (usage or set-up error) or 3 (inconclusive). If it is interrupted, the same
    command carries on where it stopped.
    """
    from trainbisect.commands.find import FindRequest, find
    from trainbisect.commands.upgrade.packages import find_package
    from trainbisect.report.find.json import search_json
    from trainbisect.report.find.patch import patch_text
    from trainbisect.report.find.terminal import print_search
    from trainbisect.report.markdown import search_markdown
    from trainbisect.report.progress import ProgressDisplay
    from trainbisect.search.types import Settings
    from trainbisect.store.searches import save_search

    by_package = options["good_env"] is not None or options["bad_env"] is not None
    if by_package:
        options["command"] = _whole_command(ends, options["command"])
    elif ends is None:
        raise SetupError("there is no range to search", next_step="GOOD..BAD, or --good-env old.txt --bad-env new.txt")
    good, bad = ("", "") if by_package else shared.split_range(str(ends))
    settings = Settings(**shared.settings_from(options))
    request = FindRequest(
        good,
        bad,
        shared.target_from(options),
        options["metrics"],
        shared.direction_from(options),
        settings,
        hunks=options["hunks"] or bool(options["patch"]),
        explain=not options["no_explain"],
    )
    shared.require_writable(options["markdown"], options["html"], options["patch"], options["results"])
    with ProgressDisplay(request.metrics) as progress:
        record = (find_package if by_package else find)(request, progress, options["fresh"])
    if options["as_json"]:
        click.echo(json.dumps(search_json(record), allow_nan=False))
    else:
        print_search(record)
    if options["results"]:
        save_search(options["results"], record)
    if options["markdown"]:
        shared.write_output(options["markdown"], search_markdown(record))
    # With nothing proved, an earlier search's patch must not be left to be applied.
    if options["patch"] and ((patch := patch_text(record)) or options["patch"].exists()):
        shared.write_output(options["patch"], patch)
    if options["html"]:
        from trainbisect.report.site.search_page import standalone

        shared.write_output(options["html"], standalone(record))
    return EXIT_CODES[record.verdict]


def _whole_command(first: str | None, rest: tuple[str, ...]) -> tuple[str, ...]:
    """Without a range, the command's first word is parsed in its place."""
    if first and re.search(r"[^/]\.\.[^/]", first):
        raise SetupError(f"{first} and --good-env name two different histories", next_step="keep one of them")
    return rest if first is None else (first, *rest)

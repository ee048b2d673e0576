"""trainbisect find"""

import re
from dataclasses import replace
from typing import Any

import click

from trainbisect.cli import options as shared
from trainbisect.cli.output import print_json, progress_display, saving, write_output
from trainbisect.commands.requests.building import find_request
from trainbisect.commands.requests.flags import FIND_FLAGS
from trainbisect.commands.requests.paths import require_writable
from trainbisect.values.options import FindRequest
from trainbisect.values.records.redacted import redacted
from trainbisect.values.records.search import SearchRecord, Verdict

EXIT_CODES = {Verdict.FOUND: 0, Verdict.NO_CHANGE: 1, Verdict.INCONCLUSIVE: 3}


@click.command(name="find", short_help="Find the commit or release that moved a metric.")
@click.argument("ends", metavar="GOOD..BAD", required=False)
@shared.options_for(FIND_FLAGS)
@shared.json_option
@shared.markdown_option
@shared.html_option
@click.option("--patch", type=shared.output_file, help="Write the reversal of --hunks to this file. Implies --hunks.")
def command(ends: str | None, **flags: Any) -> int:
    """Find the commit or release between GOOD and BAD that moved a metric.

    \b
      trainbisect find 4.24.0..4.27.4 --bench mlm --device xla-cpu --precision fp16 --metric loss_scale
      trainbisect find v1.0..main --repo . --metric loss -- python train.py --output_dir out
      trainbisect find 2025-03-01..HEAD --repo . -- python train.py     (or ..HEAD, with no known good end)
      trainbisect find --good-env old.txt --bad-env new.txt -- python train.py --output_dir out

    Exits with 0 (found), 1 (no change), 2 (usage or set-up error) or 3 (inconclusive). If it is interrupted, it
    reports what it knows and exits with 130, and the same command carries on where it stopped.
    """
    from trainbisect.commands.find import find
    from trainbisect.store.searches import save_search

    request = request_from(ends, flags)
    require_writable(flags["markdown"], flags["html"], flags["patch"], flags["results"])
    with progress_display() as progress:
        record = redacted(find(replace(request, outlasts_interrupt=True), progress))
    with saving(record, flags["save"]):
        report_search(record, flags)
        # A stored search counts as having looked into its range.
        if flags["results"] and (record.verdict is Verdict.FOUND or not record.interrupted):
            save_search(flags["results"], record)
        write_search_files(record, flags)
    if record.interrupted:
        raise KeyboardInterrupt
    return EXIT_CODES[record.verdict]


def request_from(ends: str | None, flags: dict[str, Any]) -> FindRequest:
    has_environments = flags["good_env"] is not None or flags["bad_env"] is not None
    # Without a range, the command's first word was parsed in its place.
    if has_environments and ends is not None and not re.search(r"[^/]\.\.[^/]", ends):
        ends, flags = None, {**flags, "command": (ends, *flags["command"])}
    return find_request(ends, flags | {"hunks": flags["hunks"] or bool(flags["patch"])})


def report_search(record: SearchRecord, flags: dict[str, Any]) -> None:
    from trainbisect.report.find.json import search_json
    from trainbisect.report.find.terminal import print_search
    from trainbisect.report.repro.terminal import print_reproduction

    if flags["as_json"]:
        print_json(search_json(record))
    else:
        print_search(record)
        if record.reproduction:
            print_reproduction(record.reproduction)


def write_search_files(record: SearchRecord, flags: dict[str, Any]) -> None:
    from trainbisect.report.find.markdown import search_markdown
    from trainbisect.report.find.patch import patch_text

    if flags["markdown"]:
        write_output(flags["markdown"], search_markdown(record))
    # With nothing proved, an earlier search's patch is emptied, so that nobody applies it.
    if flags["patch"] and ((patch := patch_text(record)) or flags["patch"].exists()):
        write_output(flags["patch"], patch)
    if flags["html"]:
        from trainbisect.report.site.search_page import standalone

        write_output(flags["html"], standalone(record))

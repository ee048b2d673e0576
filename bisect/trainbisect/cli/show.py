"""trainbisect show"""

from typing import Any

import click

from trainbisect.base.errors import SetupError
from trainbisect.base.text import printable
from trainbisect.cli import options as shared
from trainbisect.cli.compare import report_comparison
from trainbisect.cli.find import report_search, write_search_files
from trainbisect.cli.list import results_option
from trainbisect.cli.output import write_output
from trainbisect.commands.requests.paths import require_writable
from trainbisect.values.records.search import SearchRecord


@click.command(name="show", short_help="Print a saved search or comparison again.")
@click.argument("name", metavar="ID")
@results_option
@shared.json_option
@shared.markdown_option
@shared.html_option
@click.option("--patch", type=shared.output_file, help="Write the reversal that --hunks proved to this file.")
def command(name: str, **flags: Any) -> None:
    """Give the report of a saved `find` or `compare` again. Nothing is run or downloaded.

    ID is from `trainbisect list`, and its first few characters will do. It may also be the path of a .search file.

    Exits with 0, whatever the verdict was, or with 2 (usage or set-up error).
    """
    from trainbisect.commands.saved import open_saved
    from trainbisect.report.compare.markdown import comparison_markdown
    from trainbisect.report.find.patch import patch_text
    from trainbisect.report.html import html_page
    from trainbisect.report.saved import finished_text

    saved = open_saved(name, flags["results"])
    record = saved.record
    if flags["patch"] and not (saved.search and patch_text(saved.search)):
        if saved.search and any(change.reversal for change in saved.search.changes):
            cause = f"the patch of {saved.id} holds a secret, so it was not saved"
            raise SetupError(cause, next_step="repeat the search with --patch FILE")
        raise SetupError(f"{saved.id} proved no hunks, so it has no patch", next_step="trainbisect find with --hunks")
    require_writable(flags["markdown"], flags["html"], flags["patch"])
    if isinstance(record, SearchRecord):
        report_search(record, flags)
        write_search_files(record, flags)
    else:
        report_comparison(record, flags)
        if flags["html"]:
            write_output(flags["html"], html_page(record.history, comparison_markdown(record)))
    place = f" in {saved.folder}" if saved.folder else ""
    click.echo(printable(f"this finished on {finished_text(saved)}{place}"), err=True)

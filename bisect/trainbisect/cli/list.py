"""trainbisect list"""

from pathlib import Path

import click

from trainbisect.base.formatting import counted
from trainbisect.base.text import printable
from trainbisect.cli.output import print_json

_MOST_SHOWN = 20  # they fit on a screen

results_option = click.option(
    "--results",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Look among the searches of this results folder instead.",
)


@click.command(name="list", short_help="List the saved searches and comparisons.")
@click.option("--all", "everything", is_flag=True, help=f"Go on after the newest {_MOST_SHOWN}.")
@results_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list of all of them in place of the table.")
def command(everything: bool, results: Path | None, as_json: bool) -> None:
    """List each `find` and `compare` that was saved, newest first. `trainbisect show ID` prints one again."""
    from trainbisect.commands.saved import list_saved
    from trainbisect.report.saved import print_saved, saved_json

    searches, unreadable = list_saved(results)
    for file in unreadable:
        click.echo(printable(f"warning: skipped {file.path}: {file.reason}"), err=True)
    shown = searches if everything else searches[:_MOST_SHOWN]
    if as_json:
        print_json(saved_json(searches))
    elif not searches:
        click.echo(f"no searches are in {results}" if results else "nothing is saved yet: run find or compare")
    else:
        print_saved(shown)
        if older := len(searches) - len(shown):
            click.echo(f"and {counted(older, 'older one')}, which --all lists")

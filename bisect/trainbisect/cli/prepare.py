"""trainbisect prepare"""

from typing import Any

import click

from trainbisect.cli import find
from trainbisect.cli.output import progress_display


@click.command(name="prepare", params=list(find.command.params), short_help="Fetch all that an offline search needs.")
@click.option("--dry-run", is_flag=True, help="Only say how much would be fetched.")
def command(ends: str | None, dry_run: bool, **flags: Any) -> None:
    """Fetch all that `find` could need with these arguments, so that it can then run with --offline.

    \b
      trainbisect prepare 4.44.2..4.47.0 --metric loss -- python train.py
      trainbisect find 4.44.2..4.47.0 --metric loss --offline -- python train.py

    It says the size first. It also runs both ends once, to fetch their models and data sets.
    """
    from trainbisect.commands.prepare import prepare

    request = find.request_from(ends, flags)
    with progress_display() as progress:
        lines = prepare(request, progress, dry_run)
    click.echo("\n".join(lines))

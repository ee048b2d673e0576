"""trainbisect doctor"""

import click

from trainbisect.base.text import printable
from trainbisect.cli.options import options_for
from trainbisect.commands.requests.flags import DOCTOR_FLAGS


@click.command(name="doctor", short_help="Show this machine's devices, indexes, interpreters, noise and disk.")
@options_for(DOCTOR_FLAGS)
def command(index_url: str | None, offline: bool) -> None:
    """Show what this machine can measure: devices, the build of torch, indexes, interpreters, timing noise and disk."""
    from trainbisect.commands.doctor import examine

    for diagnostic in examine(index_url, offline):
        click.echo(printable(f"{'!' if diagnostic.advice else ' '} {diagnostic.topic:<15} {diagnostic.text}"))
        if diagnostic.advice:
            click.echo(f"{'':<18}try: {diagnostic.advice}")

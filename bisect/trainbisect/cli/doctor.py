"""trainbisect doctor"""

import click


@click.command(name="doctor", short_help="Show this machine's devices, interpreters, noise and disk.")
def command() -> None:
    """Show what this machine can measure: devices, interpreters, timing noise and disk."""
    from trainbisect.commands.doctor import examine

    for diagnostic in examine():
        click.echo(f"{'!' if diagnostic.advice else ' '} {diagnostic.topic:<15} {diagnostic.text}")
        if diagnostic.advice:
            click.echo(f"{'':<18}try: {diagnostic.advice}")

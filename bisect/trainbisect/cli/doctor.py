"""trainbisect doctor"""

import click


@click.command(name="doctor", short_help="Show this machine's devices, interpreters, noise and disk.")
def command() -> None:
    """Show what this machine can measure: devices, interpreters, timing noise and disk."""
    from trainbisect.driver.doctor import examine

    for finding in examine():
        click.echo(f"{'!' if finding.advice else ' '} {finding.topic:<15} {finding.text}")
        if finding.advice:
            click.echo(f"{'':<18}try: {finding.advice}")

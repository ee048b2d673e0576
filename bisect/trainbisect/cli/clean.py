"""trainbisect clean"""

import click

from trainbisect.base.formatting import size_text


@click.command(name="clean", short_help="Show the cache, and free it.")
@click.option("--keep", default="0", metavar="SIZE", help="Keep this much of what was used last, such as 10G.")
@click.option("--dry-run", is_flag=True, help="Only show what is there.")
def command(keep: str, dry_run: bool) -> None:
    """Show what the cache holds, and free it. The journal and the saved searches are left alone."""
    from trainbisect.commands.clean import cache_limit, clean, parse_size
    from trainbisect.config.folders import cache_folder
    from trainbisect.store.cache import sizes

    most = parse_size(keep)
    before = sizes(cache_folder())
    click.echo(f"{cache_folder()}, limit {size_text(cache_limit())}")
    for kind, size in sorted(before.items(), key=lambda item: -item[1]):
        if size:
            click.echo(f"  {size_text(size):>10}  {kind}")
    click.echo(f"  {size_text(sum(before.values())):>10}  in all")
    if not dry_run:
        clean(most)
        left = sum(sizes(cache_folder()).values())
        click.echo(f"freed {size_text(sum(before.values()) - left)}; {size_text(left)} left")

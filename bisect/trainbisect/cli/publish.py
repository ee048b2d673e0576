"""trainbisect publish"""

import gc
from pathlib import Path

import click

from trainbisect.base.errors import SetupError

FOLDER = click.Path(path_type=Path)


@click.command("publish")
@click.option("--results", type=FOLDER, metavar="DIR", help="Results in asv's format.  [default: results]")
@click.option("--output", type=FOLDER, metavar="DIR", default="site", show_default=True, help="Where the site goes.")
@click.option("--repo", type=FOLDER, metavar="PATH", help="A clone of the project, for its commit order and tags.")
def command(results: Path | None, output: Path, repo: Path | None) -> None:
    """Write a static site from the stored results and searches."""
    from trainbisect.base.formatting import counted
    from trainbisect.commands.publish import publish

    if results is not None and not results.is_dir():  # a mistyped name must not replace the site with an empty one
        raise SetupError(f"there is no folder {results}", next_step="--results with the folder that holds the results")
    gc.set_threshold(50_000)  # results are many small objects that all stay, so frequent collections find nothing
    site = publish(results or Path("results"), output, repo)
    for file in site.unreadable:
        click.echo(f"warning: skipped {file.path!r}: {file.reason}", err=True)
    for commit in site.unmatched:
        click.echo(
            f"warning: expected.toml names {commit!r}, and no event is there of that kind and benchmark", err=True
        )
    if site.series or site.searches:
        revisions, searches = counted(site.revisions, "revision"), counted(site.searches, "search", "searches")
        regressions = f"{counted(site.open_regressions, 'open regression')}, {site.fixed_regressions} fixed"
        click.echo(f"{revisions}, {site.series:,} series, {searches}: {regressions}")
    else:
        click.echo("no results yet: the site says how to get some")
    click.echo(f"wrote {site.index}")

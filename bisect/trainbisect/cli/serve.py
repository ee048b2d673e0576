"""trainbisect serve"""

from contextlib import suppress
from pathlib import Path

import click


@click.command("serve")
@click.option(
    "--output", type=click.Path(path_type=Path), metavar="DIR", default="site", show_default=True, help="The site."
)
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes a free one.")
def command(output: Path, port: int) -> None:
    """Show the published site, on this machine only."""
    from trainbisect.report.site.server import open_server

    with open_server(output, port) as server, suppress(KeyboardInterrupt):
        click.echo(f"serving {output} at http://127.0.0.1:{server.server_port}/ (Ctrl-C stops)")
        server.serve_forever()

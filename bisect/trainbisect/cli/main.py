"""The entry point: finds the command, and turns errors into messages and exit codes."""

import importlib
import signal
import sys
from types import FrameType
from typing import NoReturn

import click

from trainbisect import __version__
from trainbisect.errors import SetupError

SETUP_ERROR = 2
INTERRUPTED = 130

# Each is `command` in the module of its name, which is imported only when needed, so that start-up stays quick.
COMMANDS = ("find", "check", "publish", "serve", "doctor")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"trainbisect.cli.{cmd_name}").command
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="trainbisect")
def trainbisect() -> None:
    """Find the change that slowed or broke training."""


def _interrupt(number: int, frame: FrameType | None) -> NoReturn:
    raise KeyboardInterrupt


def main() -> NoReturn:
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is not signal.SIG_IGN:  # nohup is respected
            signal.signal(stop, _interrupt)
    try:
        sys.exit(trainbisect.main(prog_name="trainbisect", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except (click.Abort, KeyboardInterrupt):
        click.echo("interrupted", err=True)
        sys.exit(INTERRUPTED)
    except SetupError as error:
        click.echo(f"error: {error}", err=True)
    except OSError as error:
        click.echo(f"error: {error}\n  try: check that the path exists, is writable and has room", err=True)
    sys.exit(SETUP_ERROR)

"""The entry point: finds the command, and turns errors into messages and exit codes."""

import atexit
import gc
import io
import signal
import sys
import traceback
from types import FrameType
from typing import NoReturn

import click

from trainbisect import __version__
from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import redact
from trainbisect.base.redaction.own_command import hide_from_ps
from trainbisect.base.text import printable
from trainbisect.cli import (
    check,
    clean,
    compare,
    doctor,
    explain,
    find,
    init,
    metrics,
    prepare,
    publish,
    run,
    serve,
    show,
)
from trainbisect.cli import list as list_saved

SETUP_ERROR = 2
INTERRUPTED = 130
MEASURING = ("find", "compare", "explain", "metrics", "init", "run", "check", "prepare")


class CommandsInOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=CommandsInOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="trainbisect")
@click.pass_context
def trainbisect(context: click.Context) -> None:
    """Find the change that slowed or broke training."""
    from trainbisect.commands.clean import cache_kept_small, cache_limit

    limit = cache_limit()  # every command refuses a mistyped one
    if context.invoked_subcommand in MEASURING:
        context.with_resource(cache_kept_small(limit))


_USUAL = (find, compare, metrics, explain, init, run, check, list_saved, show, publish, serve)
for _module in (*_USUAL, prepare, doctor, clean):
    trainbisect.add_command(_module.command)


def _interrupt(number: int, frame: FrameType | None) -> NoReturn:
    raise KeyboardInterrupt


def _prepare_process() -> None:
    hide_from_ps()
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is not signal.SIG_IGN:  # nohup is respected
            signal.signal(stop, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    atexit.register(gc.freeze)  # a last search for garbage would add a fifth of a second to every command


def main() -> NoReturn:
    _prepare_process()
    try:
        sys.exit(trainbisect.main(prog_name="trainbisect", standalone_mode=False))
    except click.ClickException as error:
        usage = io.StringIO()
        error.show(usage)  # it quotes the words that it could not use
        click.echo(redact(usage.getvalue()), err=True, nl=False)
        if isinstance(error, click.NoSuchOption) and "--" not in sys.argv and set(sys.argv[1:2]) & set(MEASURING):
            click.echo("If that option is your command's, put -- before the command.", err=True)
    except (click.Abort, KeyboardInterrupt):
        resumes = sys.argv[1:2] in (["find"], ["run"])
        click.echo("interrupted; the same command carries on from here" if resumes else "interrupted", err=True)
        sys.exit(INTERRUPTED)
    except SetupError as error:
        _complain(str(error))
    except OSError as error:
        _complain(str(SetupError.from_system(error)))
    except Exception:  # Python would exit with 1, which is a verdict
        _complain(f"this is a fault in trainbisect; please report it\n{traceback.format_exc()}")
    sys.exit(check.ERROR_STATUS if sys.argv[1:2] == ["check"] else SETUP_ERROR)


def _complain(message: str) -> None:
    click.echo(f"error: {printable(redact(message))}", err=True)

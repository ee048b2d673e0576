"""trainbisect init"""

from typing import Any

import click

from trainbisect.cli import options as shared
from trainbisect.cli.output import progress_display
from trainbisect.commands.requests.flags import INIT_FLAGS
from trainbisect.commands.requests.options import options_from
from trainbisect.values.records.redacted import redacted


@click.command(name="init", short_help="Run a command once, and declare it in trainbisect.toml.")
@click.option("--name", metavar="NAME", help="What --bench will call it.  [default: the script's name]")
@shared.options_for(INIT_FLAGS)
def command(name: str | None, **flags: Any) -> int:
    """Run COMMAND once, at HEAD, and declare it as a benchmark with the metrics that it gave.

    It is added to trainbisect.toml in the current folder, with the options that you give here.

    \b
      trainbisect init -- python benchmarks/lora.py --output_dir out
      trainbisect init --name lora --with transformers --stop-after-steps 30 -- python train.py

    Exits with 0, or with 2 (usage or set-up error, or the run failed), and then writes nothing.
    """
    from trainbisect.commands.init import init
    from trainbisect.report.metrics import print_new_benchmark

    with progress_display() as progress:
        new = redacted(init(name, options_from(flags), progress))
    print_new_benchmark(new)
    return 0

"""trainbisect run"""

from pathlib import Path
from typing import Any

import click

from trainbisect.base.redaction import redact
from trainbisect.cli import options as shared
from trainbisect.cli.output import progress_display, require_writable
from trainbisect.values.options import SweepRequest


@click.command(name="run", short_help="Measure many commits into asv's results, for the site.")
@click.argument("ranges", metavar="RANGE...", nargs=-1, required=True)
@click.option("--repo", metavar="PATH_OR_URL", help="The git repository.  [default: huggingface/transformers]")
@click.option("--bench", "benches", metavar="NAME", multiple=True, required=True, help="Such as mlm. Repeatable.")
@click.option("--device", "devices", metavar="DEVICE", multiple=True, help="Repeatable.  [default: all that are here]")
@click.option("--precision", "precisions", metavar="PRECISION", multiple=True, help="Repeatable.  [default: all]")
@click.option("--model", "models", metavar="NAME", multiple=True, help="Repeatable.  [default: all, if it has any]")
@click.option("--param", "params", metavar="NAME=VALUE", multiple=True, help="Repeatable.  [default: every value]")
@click.option("--steps", type=click.IntRange(1), metavar="N", help="Take N evenly spaced commits of each range.")
@click.option(
    "--results",
    type=click.Path(file_okay=False, path_type=Path),
    default="results",
    show_default=True,
    help="Where the results go.",
)
@click.option("--fresh", is_flag=True, help="Also measure what is stored already.")
@shared.environment_options
def command(ranges: tuple[str, ...], **flags: Any) -> int:
    """Measure each RANGE, which is OLD..NEW with both its ends, or one revision. What is stored is not run again.

    \b
      trainbisect run v4.24.0..v4.28.0 --bench mlm --steps 40
      trainbisect run main --bench mlm --device cuda --precision fp16 --precision bf16

    A missing device or precision is skipped, unless it was asked for by name. Exits with 0, also where a commit
    crashes, or with 2 (usage or set-up error).
    """
    from trainbisect.commands.sweep.run import sweep
    from trainbisect.report.sweep import sweep_summary

    spans = tuple(shared.split_range(text) if ".." in text else (text,) for text in ranges)
    params = {name: flags[f"{name}s"] for name in ("device", "precision", "model")}
    for name, value in map(shared.split_param, flags["params"]):
        params[name] = (*params.get(name, ()), value)
    request = SweepRequest(
        spans, flags["benches"], flags["results"], shared.options_from(flags), params, flags["steps"]
    )
    require_writable(request.results)
    with progress_display() as progress:
        record = sweep(request, progress)
    click.echo(redact(sweep_summary(record)))
    record.require_all_set_up()
    return 0

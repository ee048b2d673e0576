"""trainbisect compare"""

from dataclasses import replace
from typing import Any

import click

from trainbisect.cli import options as shared
from trainbisect.cli.output import print_json, progress_display, saving, write_output
from trainbisect.commands.requests.building import compare_request
from trainbisect.commands.requests.flags import COMPARE_FLAGS
from trainbisect.commands.requests.paths import require_writable
from trainbisect.values.records.comparison import ComparisonRecord, GateVerdict
from trainbisect.values.records.redacted import redacted

EXIT_CODES = {GateVerdict.NO_REGRESSION: 0, GateVerdict.REGRESSION: 1, GateVerdict.INCONCLUSIVE: 3}


@click.command(name="compare", short_help="Tell whether anything regressed between two revisions.")
@click.argument("base", metavar="BASE", required=False)
@click.argument("head", metavar="HEAD", required=False)
@shared.options_for(COMPARE_FLAGS)
@shared.json_option
@shared.markdown_option
def command(base: str | None, head: str | None, **flags: Any) -> int:
    """Run BASE and HEAD in turn until it is clear whether anything regressed.

    \b
      trainbisect compare 4.25.1 4.26.0 --bench mlm --device xla-cpu --precision fp16
      trainbisect compare main HEAD --repo . --markdown report.md -- python train.py --output_dir out
      trainbisect compare --good-env old.txt --bad-env new.txt -- python train.py --output_dir out

    Exits with 0 (no regression), 1 (regression), 2 (usage or set-up error) or 3 (inconclusive).
    """
    from trainbisect.commands.compare import compare

    request = compare_request(*shared.two_sides(base, head, flags), flags)
    require_writable(flags["markdown"])
    with progress_display() as progress:
        record = redacted(compare(replace(request, outlasts_interrupt=True), progress))
    with saving(record, flags["save"]):
        report_comparison(record, flags)
    if record.interrupted:
        raise KeyboardInterrupt
    return EXIT_CODES[record.verdict]


def report_comparison(record: ComparisonRecord, flags: dict[str, Any]) -> None:
    from trainbisect.report.compare.json import comparison_json
    from trainbisect.report.compare.markdown import comparison_markdown
    from trainbisect.report.compare.terminal import print_comparison

    if flags["as_json"]:
        print_json(comparison_json(record))
    else:
        print_comparison(record)
    if flags["markdown"]:
        write_output(flags["markdown"], comparison_markdown(record))

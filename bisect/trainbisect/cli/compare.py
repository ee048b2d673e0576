"""trainbisect compare"""

import json
from dataclasses import replace
from typing import Any

import click

from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import redact
from trainbisect.cli import options as shared
from trainbisect.values.records.comparison import GateVerdict

EXIT_CODES = {GateVerdict.NO_REGRESSION: 0, GateVerdict.REGRESSION: 1, GateVerdict.INCONCLUSIVE: 3}
# The shared options whose defaults are not those of `find`.
_HELP = {
    "metrics": "Judge only this one; repeatable.  [default: the benchmark's gated ones, or all with a known direction]",
    "min_effect": "The worsening that fails the gate, as 0.05 or 5%.  [default: each metric's own tolerance]",
    "fresh": "With --find: ignore the journal. The comparison itself always does.",
}


@click.command(name="compare", short_help="Tell whether anything regressed between two revisions.")
@click.argument("base")
@click.argument("head")
@shared.repo_option
@shared.package_option
@shared.workload_options
@shared.metric_options
@shared.environment_options
@shared.stopping_options
@click.option("--find", is_flag=True, help="After a regression, go on to its culprit.")
@shared.output_options
@shared.command_argument
def command(base: str, head: str, **options: Any) -> int:
    """Run BASE and HEAD in turn until it is clear whether anything regressed.

    \b
      trainbisect compare 4.25.1 4.26.0 --bench mlm --device xla-cpu --precision fp16
      trainbisect compare main HEAD --repo . --markdown report.md -- python {source}/train.py --output_dir {tmp}

    Exits with 0 (no regression), 1 (regression), 2 (usage or set-up error) or 3 (inconclusive).
    """
    from trainbisect.commands.compare import CompareRequest, compare, default_settings, question_after, watched_metrics
    from trainbisect.commands.find import find
    from trainbisect.report.compare.json import comparison_json
    from trainbisect.report.compare.markdown import comparison_markdown
    from trainbisect.report.compare.terminal import print_comparison
    from trainbisect.report.find.terminal import print_search
    from trainbisect.report.markdown import search_markdown
    from trainbisect.report.progress import ProgressDisplay

    if ".." in base:
        raise SetupError("compare takes two revisions, not a range", next_step="trainbisect compare BASE HEAD")
    settings = replace(default_settings(), **shared.settings_from(options))
    target, direction = shared.target_from(options), shared.direction_from(options)
    proposal = CompareRequest(base, head, target, options["metrics"], direction, settings)
    shared.require_writable(options["markdown"])
    search = None
    with ProgressDisplay(watched_metrics(proposal)) as progress:
        record = compare(proposal, progress)
        if options["find"] and (question := question_after(proposal, record, options["max_measurements"])):
            try:
                search = find(question, progress, options["fresh"])
            except SetupError as error:  # the regression stands, and must still be reported
                record = replace(record, notes=(*record.notes, redact(f"The search could not run: {error}")))
    if options["as_json"]:
        click.echo(json.dumps(comparison_json(record, search), allow_nan=False))
    else:
        print_comparison(record)
        if search:
            print_search(search)
    if options["markdown"]:
        reports = [comparison_markdown(record), *([search_markdown(search)] if search else [])]
        shared.write_output(options["markdown"], "\n".join(reports))
    return EXIT_CODES[record.verdict]


for _option in command.params:
    if isinstance(_option, click.Option) and _option.name in _HELP:
        _option.help = _HELP[_option.name]

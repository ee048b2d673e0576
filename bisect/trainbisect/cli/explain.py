"""trainbisect explain"""

from typing import Any

import click

from trainbisect.cli import options as shared
from trainbisect.cli.output import print_json, progress_display, require_writable, write_output
from trainbisect.commands.requests.building import refuse_range
from trainbisect.commands.requests.options import options_from
from trainbisect.values.records.redacted import redacted


@click.command(name="explain", short_help="Say how two revisions differ in behaviour.")
@click.argument("good")
@click.argument("bad")
@shared.repo_option
@shared.package_option
@shared.workload_options
@shared.environment_options
@shared.output_options
@shared.command_argument
def command(good: str, bad: str, **flags: Any) -> int:
    """Run GOOD and BAD on the same weights and inputs, and say what differs.

    It compares loss scaling, autocast, dtypes, operators and XLA's counters, and finds the first module whose
    activations or gradients diverge. Each run is ended after its first training step.

    \b
      trainbisect explain 4.25.1 4.26.0 --bench mlm --device xla-cpu --precision fp16
      trainbisect explain HEAD~1 HEAD --repo . -- python train.py --output_dir {tmp}

    Exits with 0, whether or not anything differs, or with 2 (usage or set-up error).
    """
    from trainbisect.commands.explain import explain
    from trainbisect.report.explain.json import explanation_json
    from trainbisect.report.explain.markdown import explanation_markdown
    from trainbisect.report.explain.terminal import print_explanation

    refuse_range(good, "explain", "GOOD BAD")
    require_writable(flags["markdown"])
    with progress_display() as progress:
        explanation = redacted(explain(good, bad, options_from(flags), progress))
    if flags["as_json"]:
        print_json(explanation_json(explanation))
    else:
        print_explanation(explanation)
    if flags["markdown"]:
        write_output(flags["markdown"], explanation_markdown(explanation))
    return 0

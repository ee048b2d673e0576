"""trainbisect explain"""

from dataclasses import replace
from typing import Any

import click

from trainbisect.cli import options as shared
from trainbisect.cli.output import print_json, progress_display, write_output
from trainbisect.commands.requests.building import explain_request
from trainbisect.commands.requests.flags import EXPLAIN_FLAGS
from trainbisect.commands.requests.paths import require_writable
from trainbisect.values.records.redacted import redacted


@click.command(name="explain", short_help="Say where two revisions differ in time, memory and behaviour.")
@click.argument("good", metavar="GOOD", required=False)
@click.argument("bad", metavar="BAD", required=False)
@shared.options_for(EXPLAIN_FLAGS)
@shared.json_option
@shared.markdown_option
@click.option("--html", type=shared.output_file, help="Also write the report to this file, with flame graphs.")
def command(good: str | None, bad: str | None, **flags: Any) -> int:
    """Run GOOD and BAD, and say what differs.

    It names the functions, operators and GPU kernels that take more or less time, and the lines that allocate more or
    less memory. For a PyTorch model it also compares precision, the optimizer, and activations and gradients on the
    same weights and inputs. A long training is ended after a few seconds of steps.

    \b
      trainbisect explain 4.25.1 4.26.0 --bench mlm --device xla-cpu --precision fp16
      trainbisect explain HEAD~1 HEAD --repo . -- python train.py --output_dir out
      trainbisect explain --good-env old.txt --bad-env new.txt -- python train.py --output_dir out
      trainbisect explain --traces before.json.gz after.json.gz

    Exits with 0, whether or not anything differs, or with 2 (usage or set-up error).
    """
    from trainbisect.commands.explain import explain
    from trainbisect.report.explain.json import explanation_json
    from trainbisect.report.explain.markdown import explanation_markdown
    from trainbisect.report.explain.terminal import print_explanation

    request = explain_request(*shared.two_sides(good, bad, flags), flags)
    require_writable(flags["markdown"], flags["html"])
    with progress_display() as progress:
        explanation = redacted(explain(replace(request, outlasts_interrupt=True), progress))
    if flags["as_json"]:
        print_json(explanation_json(explanation))
    else:
        print_explanation(explanation)
    if flags["markdown"]:
        write_output(flags["markdown"], explanation_markdown(explanation))
    if flags["html"]:
        from trainbisect.report.site.explanation_page import explanation_page

        write_output(flags["html"], explanation_page(explanation))
    if explanation.interrupted:
        raise KeyboardInterrupt
    return 0

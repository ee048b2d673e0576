"""trainbisect check"""

from typing import Any

import click

from trainbisect.cli import options as shared

SKIP = 125
# git bisect takes any status from 1 to 127 as "bad", so an error must not exit with 2. This one stops it.
ERROR_STATUS = 128


@click.command(name="check", short_help="Judge the checked-out commit, for `git bisect run`.")
@click.option("--like", required=True, metavar="GOOD", help="A good revision, or the metric's good value.")
@click.option("--unlike", required=True, metavar="BAD", help="A bad revision, or the metric's bad value.")
@click.option("--repo", metavar="PATH", help="The repository whose HEAD is judged.  [default: .]")
@shared.workload_options
@shared.metric_options
@shared.environment_options
@shared.stopping_options
@shared.command_argument
def command(like: str, unlike: str, **options: Any) -> int:
    """Judge HEAD, as it was committed, for `git bisect run`.

    \b
      git bisect start BAD GOOD
      git bisect run trainbisect check --like GOOD --unlike BAD --metric loss -- python train.py

    Exits with 0 (like GOOD), 1 (like BAD) or 125 (cannot be judged). An error exits with 128, which stops git bisect.
    """
    from trainbisect.base.text import printable
    from trainbisect.commands.check import check
    from trainbisect.report.progress import ProgressDisplay
    from trainbisect.search.classification import Classification
    from trainbisect.search.types import Settings

    settings = Settings(**shared.settings_from(options))
    with ProgressDisplay(options["metrics"]) as progress:
        judged = check(
            like, unlike, shared.target_from(options), options["metrics"], settings, progress, options["fresh"]
        )
    status, words = {
        Classification.GOOD: (0, f"good, like {like}"),
        Classification.BAD: (1, f"bad, like {unlike}"),
    }.get(judged.classification, (SKIP, f"skipped: {judged.reason}"))
    click.echo(printable(f"{judged.revision.label} is {words}"))
    return status

"""trainbisect check"""

from typing import Any

import click

from trainbisect.base.redaction import redact
from trainbisect.base.text import printable
from trainbisect.cli import options as shared
from trainbisect.cli.output import progress_display
from trainbisect.commands.requests.flags import CHECK_FLAGS
from trainbisect.commands.requests.options import options_from

SKIP = 125
# git bisect takes any status from 1 to 127 as "bad", so an error must not exit with 2. This one stops it.
ERROR_STATUS = 128


@click.command(name="check", short_help="Judge the checked-out commit, for `git bisect run`.")
@click.option("--like", required=True, metavar="GOOD", help="A good revision, or the metric's good value.")
@click.option("--unlike", required=True, metavar="BAD", help="A bad revision, or the metric's bad value.")
@shared.options_for(CHECK_FLAGS)
def command(like: str, unlike: str, **flags: Any) -> int:
    """Judge HEAD, as it was committed, for `git bisect run`.

    \b
      git bisect start BAD GOOD
      git bisect run trainbisect check --like GOOD --unlike BAD --metric loss -- python train.py

    Exits with 0 (like GOOD), 1 (like BAD) or 125 (cannot be judged). An error exits with 128, which stops git bisect.
    """
    from trainbisect.commands.check import check
    from trainbisect.search.classification import Classification

    with progress_display() as progress:
        result = check(like, unlike, options_from(flags), progress)
    answers = {Classification.GOOD: (0, f"good, like {like}"), Classification.BAD: (1, f"bad, like {unlike}")}
    status, words = answers.get(result.classification, (SKIP, f"skipped: {result.reason}"))
    click.echo(printable(redact(f"{result.revision.label} is {words}")))
    return status

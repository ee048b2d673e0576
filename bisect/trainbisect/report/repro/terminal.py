"""What came of --repro, for a terminal."""

import os

from rich.text import Text

from trainbisect.base.text import printable
from trainbisect.report.repro.wording import left_out_lines
from trainbisect.report.terminal import labelled, print_lines
from trainbisect.values.records.reproduction import REPORT, SCRIPT, Reproduction, ReproductionStatus


def print_reproduction(reproduction: Reproduction) -> None:
    script, report = (os.path.join(reproduction.folder, name) for name in (SCRIPT, REPORT))
    heading, colour = {
        ReproductionStatus.WORKS: (f"{script} works: one run of it showed the change", "green"),
        ReproductionStatus.UNCONFIRMED: (f"{script} is not known to work: {reproduction.reason}", "yellow"),
        ReproductionStatus.REPORT_ONLY: (f"There is no {SCRIPT}: {reproduction.reason}", "yellow"),
        ReproductionStatus.NOT_WRITTEN: (
            f"Nothing was written to {reproduction.folder}: {reproduction.reason}",
            "yellow",
        ),
    }[reproduction.status]
    lines = [Text(printable(heading), f"bold {colour}")]
    lines += [labelled("" if index else "printed", line) for index, line in enumerate(reproduction.printed)]
    lines += [labelled("log", reproduction.log)] if reproduction.log else []
    lines += [labelled("left out", f"{name}: {reason}") for name, reason in left_out_lines(reproduction.left_out)]
    if reproduction.status is not ReproductionStatus.NOT_WRITTEN:
        lines.append(labelled("report", f"{report}; look through the folder before you share it"))
    print_lines(lines)

"""What a sweep did, in a few lines."""

from collections import Counter

from trainbisect.report.wording import duration, printable
from trainbisect.values.sweep import Fate, SweepRecord

_WORDS = {
    Fate.MEASURED: "measured",
    Fate.STORED: "already stored",
    Fate.FAILED: "failed",
    Fate.SKIPPED: "skipped",
    Fate.ERROR: "not set up",
}


def sweep_summary(record: SweepRecord) -> str:
    lines = [f"set aside {file.path}: {file.reason}" for file in record.set_aside]
    for configuration in dict.fromkeys(task.configuration for task in record.tasks):
        tasks = [task for task in record.tasks if task.configuration == configuration]
        counts = Counter(task.fate for task in tasks)
        lines.append(
            f"{configuration}: " + ", ".join(f"{counts[fate]} {_WORDS[fate]}" for fate in Fate if counts[fate])
        )
        for fate, reason in dict.fromkeys((task.fate, task.reason) for task in tasks if task.reason):
            labels = [task.revision.label for task in tasks if (task.fate, task.reason) == (fate, reason)]
            more = f" and {len(labels) - 1} more" if len(labels) > 1 else ""
            place = "" if len(labels) == len(tasks) else f" at {labels[0]}{more}"
            lines.append(f"  {_WORDS[fate]}{place}: {reason}")
    lines.append(f"results of machine {record.machine} are in {record.results} ({duration(record.seconds)})")
    return printable("\n".join(lines))

"""What a sweep did, in a few lines."""

from collections import Counter

from trainbisect.base.formatting import duration_text
from trainbisect.base.text import printable
from trainbisect.values.records.sweep import SweepRecord, TaskStatus


def sweep_summary(record: SweepRecord) -> str:
    lines = [f"set aside {file.path}: {file.reason}" for file in record.set_aside]
    for configuration in dict.fromkeys(task.configuration for task in record.tasks):
        tasks = [task for task in record.tasks if task.configuration == configuration]
        counts = Counter(task.status for task in tasks)
        lines.append(
            f"{configuration}: "
            + ", ".join(f"{counts[status]} {status.value}" for status in TaskStatus if counts[status])
        )
        for status, reason in dict.fromkeys((task.status, task.reason) for task in tasks if task.reason):
            labels = [task.revision.label for task in tasks if (task.status, task.reason) == (status, reason)]
            more = f" and {len(labels) - 1} more" if len(labels) > 1 else ""
            place = "" if len(labels) == len(tasks) else f" at {labels[0]}{more}"
            lines.append(f"  {status.value}{place}: {reason}")
    lines.append(f"results of machine {record.machine} are in {record.results} ({duration_text(record.seconds)})")
    return printable("\n".join(lines))

"""The patch file that `find --patch` writes."""

from trainbisect.base.text import printable
from trainbisect.report.values import to_text
from trainbisect.values.change import ChangeKind
from trainbisect.values.records.search import SearchRecord


def patch_text(record: SearchRecord) -> str:
    """The proved reversal of the first regression, or else of the first change. Empty where none was proved or kept.

    Each reversal holds for its own culprit only, so two are never joined into one that nobody ran.
    """
    for change in sorted(record.changes, key=lambda change: change.kind is not ChangeKind.REGRESSION):
        if change.reversal and change.culprit:
            effect = f"{change.metric} from {to_text(change.after)} back to {to_text(change.reversal.value)}"
            heading = " ".join(printable(f"Applied to {change.culprit.id}, this takes {effect}.").split())
            if change.reversal.shareable_patch is None:
                heading += "\nIt holds a secret, so do not share it."
            return change.reversal.patch and f"{heading}\n\n{change.reversal.patch}"
    return ""

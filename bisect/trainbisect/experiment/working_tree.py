"""Files of the repository that a command read from the user's working tree, where no revision could change them."""

from trainbisect.experiment.experiment import Experiment
from trainbisect.history.git.commits import GitHistory
from trainbisect.values.revision import Revision

_MOST_NAMED = 3


def held_files(experiment: Experiment, old: Revision, new: Revision) -> str | None:
    """What to tell the user, if the two ends differ in such a file. Agreement between them then proves little."""
    read = {path for measurement in experiment.measurements for path in measurement.inputs}
    if not read or not isinstance(experiment.history, GitHistory):
        return None
    names = experiment.history.edited_among(old, new, read)
    if not names:
        return None
    listed = ", ".join(names[:_MOST_NAMED]) + (" and more" if len(names) > _MOST_NAMED else "")
    return (
        f"the range edits {listed}, but every run used your working tree's copy; name each revision's own as "
        f"{{source}}/{names[0]}, or copy it out of the repository to hold it fixed"
    )

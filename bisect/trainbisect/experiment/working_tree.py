"""Notices files of the repository that a command read from the user's working tree, where no revision changes them."""

from trainbisect.base.formatting import listed
from trainbisect.experiment.experiment import Experiment
from trainbisect.values.revision import Revision


def working_tree_doubt(experiment: Experiment, old: Revision, new: Revision) -> str | None:
    """What to tell the user, if the two revisions differ in such a file. That they agree then proves little."""
    read = {path for measurement in experiment.measurements for path in measurement.inputs}
    names = experiment.history.edited_among(old, new, read) if read else []
    if not names:
        return None
    return (
        f"the range edits {listed(names, most=3)}, but every run used your working tree's copy; name each revision's "
        f"own as {{source}}/{names[0]}, or copy it out of the repository to hold it fixed"
    )

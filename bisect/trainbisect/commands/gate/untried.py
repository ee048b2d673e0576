"""A pass means that the change was really tried. These are the reasons why it may not have been."""

from collections.abc import Collection, Iterator

from trainbisect.base.formatting import listed
from trainbisect.blame.doubts import working_tree_doubt
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import Pair, is_confounded
from trainbisect.experiment.working_files import is_under
from trainbisect.history.git.trailers import ACCEPT
from trainbisect.values.options import Options


def why_untried(
    experiment: Experiment, pair: Pair, options: Options, uncommitted: Collection[str], accepted: Collection[str]
) -> Iterator[str]:
    """`uncommitted` are the files that the user has edited on top of one side, and `accepted` files too."""
    runs, held = experiment.measurements, experiment.working_files.held_edits
    if names := [name for name in held if not is_under(name, accepted)]:
        yield (
            f"the head edits {listed(names, most=3)}, which is held, so both sides ran one copy of it; "
            f'if that is intended, add the line "{ACCEPT}: {", ".join(names[:3])}" to a commit\'s message'
        )
    if doubt := working_tree_doubt(experiment, pair.before.revision, pair.after.revision, [*held, *accepted]):
        yield doubt
    if names := sorted({name for run in runs for name in run.uncommitted if is_under(name, uncommitted)}):
        yield f"the runs read {listed(names, most=3)} without your uncommitted edits; commit them, or stash them"
    configuration = experiment.workload.configuration
    params = {**options.workload.params, **(configuration.params if configuration else {})}
    if params.get("device") != "cpu" and any(run.missed_gpu for run in runs):
        yield "their torch cannot use this machine's GPU; install one that can, or add --device cpu"
    if pair.after.revision.is_commit and is_confounded(experiment, pair):
        yield f"the two sides ran with releases of different days ({pair.differences}); pin those with --with"

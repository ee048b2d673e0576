"""A pass means that the change was really tried. These are the reasons why it may not have been."""

from collections.abc import Collection, Iterator, Sequence

from trainbisect.base.formatting import counted, listed
from trainbisect.blame.doubts import working_tree_doubt
from trainbisect.blame.lapses import lapses_between
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import Pair, is_confounded
from trainbisect.experiment.working_files import is_under
from trainbisect.history.git.trailers import ACCEPT
from trainbisect.metadata.loose_pins import is_dependency_file, versions_named
from trainbisect.metadata.requirements import parse_requirement, requirement_name
from trainbisect.values.measurement import STEPS_TRAINED
from trainbisect.values.options import Options
from trainbisect.values.records.comparison import Comparison, is_regression


def why_untried(
    experiment: Experiment, pair: Pair, options: Options, uncommitted: Collection[str], accepted: Collection[str]
) -> Iterator[str]:
    """`uncommitted` are the files that the user has edited on top of one side, and `accepted` files too."""
    runs, held = experiment.measurements, [*experiment.working_files.held_edits, *_redeclared(experiment, pair)]
    if names := [name for name in held if not is_under(name, accepted)]:
        yield (
            f"the head edits {listed(names, most=3)}, which is held, so both sides ran one copy of it; "
            f'if that is intended, add the line "{ACCEPT}: {", ".join(names[:3])}" to a commit\'s message'
        )
    if doubt := working_tree_doubt(experiment, pair.before.revision, pair.after.revision, [*held, *accepted]):
        yield doubt
    for file, package in _pins_not_applied(experiment, pair, options):
        if not is_under(file, accepted):
            yield (
                f"the head moves {package} in {file}, but both sides ran with one version of it; compare the two "
                f'environments with --good-env and --bad-env, and then add the line "{ACCEPT}: {file}" to a commit'
            )
    if names := sorted({name for run in runs for name in run.uncommitted if is_under(name, uncommitted)}):
        yield f"the runs read {listed(names, most=3)} without your uncommitted edits; commit them, or stash them"
    configuration = experiment.workload.configuration
    params = {**options.workload.params, **(configuration.params if configuration else {})}
    if params.get("device") != "cpu" and any(run.missed_gpu for run in runs):
        yield "their torch cannot use this machine's GPU; install one that can, or add --device cpu"
    if pair.after.revision.is_commit and is_confounded(experiment, pair):
        yield f"the two sides ran with releases of different days ({pair.differences}); pin those with --with"


def unproved_lapses(
    experiment: Experiment, pair: Pair, comparisons: Sequence[Comparison], accepts_fewer_steps: bool
) -> Iterator[str]:
    """What the comparisons do not show, as when it struck only one of the head's runs."""
    if any(map(is_regression, comparisons)):
        return
    if experiment.steps:
        yield f"only the first {counted(experiment.steps, 'step')} were run"
    for name, text in lapses_between(experiment, pair.before.revision, pair.after.revision).items():
        if name != STEPS_TRAINED:
            yield f"a run of the head had {text}, which no run of the base had"
        elif not accepts_fewer_steps:
            yield f"a run of the head made {text}; if that is intended, add --accept {name}"


def _redeclared(experiment: Experiment, pair: Pair) -> Iterator[str]:
    """Both sides run the benchmark as the working tree declares it."""
    workload, files = experiment.workload, experiment.working_files
    for name in files.names_of(filter(None, [workload.declared_in])):
        if name in files.changed and workload.is_redeclared(
            *(experiment.history.text_of(side.revision, name) for side in pair)
        ):
            yield name


def _pins_not_applied(experiment: Experiment, pair: Pair, options: Options) -> Iterator[tuple[str, str]]:
    """Each file, with a package that it moves. One that the user pins for the runs is meant to stay."""
    given = (*options.environment.requirements, *experiment.workload.pins)
    pinned = {requirement_name(line) for line in given if "==" in str(parse_requirement(line).specifier)}
    before, after = (
        {**side.choice.environment.packages, "python": side.choice.environment.python_version} for side in pair
    )
    unmoved = {name: version for name, version in before.items() if after.get(name) == version and name not in pinned}
    for file in experiment.working_files.unasked(filter(is_dependency_file, experiment.working_files.changed)):
        old, new = (versions_named(file, experiment.history.text_of(side.revision, file)) for side in pair)
        for name in sorted(unmoved.keys() & old.keys() & new.keys() - {*pair.after.choice.environment.replaced}):
            # A lock file may move only the version that is for another Python or platform.
            if old[name] != new[name] and unmoved[name].partition("+")[0] not in old[name] & new[name]:
                yield file, name
                break

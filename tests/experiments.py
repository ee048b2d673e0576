"""Opens a real experiment, for tests that look at single measurements."""

from trainbisect.commands.requests.options import options_from
from trainbisect.experiment.opening import open_experiment
from trainbisect.values.budget import Budget
from trainbisect.values.progress import Observer


def experiment_with(**flags):
    """The flags are those of the command line, such as `bench="mlm"`."""
    return open_experiment(options_from(flags), Budget(), Observer())

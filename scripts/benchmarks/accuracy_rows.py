"""The histories and machines of the accuracy benchmark, each with its target."""

from dataclasses import dataclass, replace

from simulation import Conditions

from trainbisect.values.metric import Direction, Metric

SPEED = Metric("samples_per_second", Direction.HIGHER_IS_BETTER, noisy=True, tolerance=0.1)
LOSS = Metric("eval_loss", Direction.LOWER_IS_BETTER, tolerance=0.02)


@dataclass(frozen=True)
class Row:
    name: str
    conditions: Conditions
    drop: float  # negative for a rise
    least_right: float
    most_wrong: float
    most_runs: float | None
    confidence: float = 0.99
    misled: bool = False
    second_drop: float = 0.0  # at another commit; an answer is right only if it names both
    crashes: tuple[float, float] = (0.0, 0.0)  # the share of runs that fail, before the culprit and from it on
    most_missed: float = 1.0  # real changes that are called "no change"
    commits: int = 829  # from the loss of gradient scaling on XLA to its repair
    metric: Metric = SPEED
    is_gate: bool = False  # `compare` judges two revisions, in place of `find`
    # For a long training, which `find` may cut short: the step from which the change shows.
    shows_from: int | None = None
    has_a_decoy: bool = False  # an innocent commit changes the losses, but not the metric


_UNSTEADY = Conditions(0.03, drift=0.08, stalls=0.05)
_DROPS = [
    Row("drop-2", Conditions(0.02), 0.1, 0.99, 0.005, 31.4),
    Row("drop-5", Conditions(0.05), 0.1, 0.99, 0.005, 70.8),
    Row("drop-10", Conditions(0.10), 0.1, 0.98, 0.01, 235.6),
    Row("drop-drift", _UNSTEADY, 0.1, 0.99, 0.005, 62.6),
]
_EXACT = Row("exact", Conditions(), 0.1, 1.0, 0.0, 23.8, metric=LOSS)
_MISLED_RUNS = (32.2, 74.3, 241.0, 67.0, 24.5)
_RUNS_AT_90 = (27.2, 63.2, 201.8, 53.3)
_ORDINARY = [
    *_DROPS,
    Row("flat-2", Conditions(0.02), 0.0, 0.95, 0.005, 16.0),
    Row("flat-5", Conditions(0.05), 0.0, 0.95, 0.005, 53.0),
    Row("flat-10", Conditions(0.10), 0.0, 0.95, 0.005, 214.2),
    Row("flat-drift", _UNSTEADY, 0.0, 0.95, 0.005, 33.7),
    _EXACT,
    Row("uneven-large", Conditions(0.2, later_noise=0.01), 0.95, 0.99, 0.005, 31.0),
    Row("uneven-small", Conditions(0.1, later_noise=0.01), 0.2, 0.99, 0.005, 49.4),
    Row("two-3", Conditions(0.03), 0.1, 0.95, 0.01, 73.1, second_drop=0.1),
    Row("two-5", Conditions(0.05), 0.1, 0.8, 0.01, 123.0, second_drop=0.1),
    Row("two-unequal", Conditions(0.03), 0.5, 0.95, 0.01, 52.7, second_drop=0.12),
    *(
        replace(row, name=f"{row.name}-misled", misled=True, most_runs=runs)
        for row, runs in zip((*_DROPS, _EXACT), _MISLED_RUNS, strict=True)
    ),
    *(
        Row(f"{row.name}-at-0.9", row.conditions, row.drop, 0.9, 0.1, runs, confidence=0.9)
        for row, runs in zip(_DROPS, _RUNS_AT_90, strict=True)
    ),
]


def _hard(name: str, conditions: Conditions, metric: Metric = SPEED, least_right: float = 0.95) -> list[Row]:
    """A machine that the model does not describe: with a change and without, for `find` and for `compare`."""
    worse = 1 if metric.direction is Direction.HIGHER_IS_BETTER else -1
    row = Row(name, conditions, 0.1 * worse, least_right, 0.01, None, most_missed=0.02, commits=300, metric=metric)
    gate = replace(row, name=f"{name}-compare", drop=2 * metric.tolerance * worse, is_gate=True)
    return [each for one in (row, gate) for each in (one, replace(one, name=f"{one.name}-flat", drop=0.0))]


def _crashing(row: Row) -> Row:
    """With no change, half of the runs crash at every commit."""
    return replace(row, drop=0.0, crashes=(0.0 if row.drop else 0.5, 0.5))


_JITTER = _hard("jitter", Conditions(3e-5), LOSS)
_HARD = [
    *_hard("two-of-four", Conditions(0.02, schedule=("of_four", 2))),
    *_hard("one-of-four", Conditions(0.02, schedule=("of_four", 1))),
    *_hard("random-30", Conditions(0.02, schedule=("at_random", 0.3))),
    *_hard("two-values", Conditions(schedule=("at_random", 0.5), slow=1.05), LOSS),
    replace(_JITTER[0], name="jitter-0.5", drop=-0.005),
    replace(_JITTER[0], name="jitter-2", drop=-0.02),
    *_JITTER[1:],
    *map(_crashing, _hard("crash", Conditions(0.02))),
    *map(_crashing, _hard("crash-exact", Conditions(), LOSS)),
    *_hard("first-run", Conditions(0.02, first_run=0.8)),
    *_hard("periodic", Conditions(0.02, schedule=("periodic", 0))),
    *_hard("spells", Conditions(0.02, schedule=("in_spells", 0))),
    *_hard("fork-server", Conditions(schedule=("at_random", 0.5), slow=1.05, by_interpreter=True), LOSS),
    *_hard("fork-server-timed", Conditions(0.02, schedule=("at_random", 0.5), slow=0.92, by_interpreter=True)),
    *_hard("threefold", Conditions(0.02, schedule=("at_random", 0.5), slow=1 / 3), least_right=0.0),
]
LONG_STEPS = 3000
_LONG = Row("long", Conditions(0.05), 0.3, 0.95, 0.01, None, most_missed=0.02, commits=300, shows_from=1)
_LONG_EVAL = replace(_LONG, name="long-eval", conditions=Conditions(), drop=-0.1, metric=LOSS)
_SHORTENED = [
    _LONG,
    replace(_LONG, name="long-10", drop=0.1),
    replace(_LONG, name="long-late", shows_from=LONG_STEPS * 9 // 10),
    replace(_LONG, name="long-flat", drop=0.0),
    replace(_LONG, name="long-flat-drift", conditions=_UNSTEADY, drop=0.0),
    replace(_LONG_EVAL, name="long-loss", metric=replace(LOSS, name="loss:mean"), shows_from=100),
    _LONG_EVAL,
    replace(_LONG_EVAL, name="long-eval-noisy", conditions=Conditions(0.01)),
    replace(_LONG_EVAL, name="long-eval-decoy", has_a_decoy=True, shows_from=LONG_STEPS),
    replace(_LONG_EVAL, name="long-eval-decoy-flat", has_a_decoy=True, drop=0.0),
]
ROWS = [*_ORDINARY, *_HARD, *_SHORTENED]

"""The constants that can change a verdict. Those that only choose where runs are spent stand beside their code.

docs/how-it-decides.md gives the rules that they belong to.
"""

# The pair test

# A search's first bet gets this share of its risk, which seven right calls in a row just cover at 99%.
FIRST_SHARE_OF_RISK = 0.8
# The most that is staked on one noisy run. With the rest held back, one stalled run costs five good ones and not all.
LARGEST_STAKE = 0.95
# "No change" is the model's word for the smallest effect, and is proved for this many times as much. To prove it for
# the smallest effect itself would take half as many runs again.
PROVED_MULTIPLE = 2.0
# The risk of a check that only steers, such as a look for a revert or for a second change.
LOOSE_RISK = 0.025
# The model's chance of a change from which such a check sees one, and a search turns from the ends to the middle.
LIKELY = 0.9
# Such a check gives up after so many runs: of two revisions, and of the two ends of a part of the range.
MOST_RUNS_OF_A_GLANCE, MOST_RUNS_OF_A_PART = 8, 32
# The steps must add up to the gap between one whole run of each end to within this many times the noise of a run. That
# is 2.5 standard errors of the gap.
GAP_IN_NOISE = 3.5
# A gate runs on every pull request, so an alarm needs this many times the usual odds: from the model, and from the bet.
GATE_MODEL_ODDS, GATE_BET_ODDS = 10, 4
# A metric passes on its loose tolerance only while the chance that it exceeds its own is below this.
LOOSE_PASS_CHANCE = 0.5

# What counts as a change

# A float32 sum taken in another order moves by about 1e-6; ten times that is still no change.
JITTER = 1e-5
# What is left of a float64 difference that should have cancelled.
ZERO = 1e-12
# In a noisy metric, a smaller change takes hundreds of runs on a shared machine.
DEFAULT_MIN_EFFECT = 0.05
# Runs that take turns settle this much there, in a dozen or two pairs.
MIN_EFFECT_IN_TURNS = 0.03
# A long training is searched with short runs once a value differs by this much there. Less may be rounding, which
# would end the search before the user's own change has shown.
PLAIN_CHANGE = 1e-3
# A change of this many times the noise shows in every run. It is looked for even if it is below the default.
CLEAR_OF_NOISE = 6
# A single run can stall by tens of percent, so it takes a change by this factor to show in every run for certain.
CLEAR_OF_STALLS = 1.5
# Beside a large noisy step, one of less than this share of it need not be ruled out.
SHARE_BESIDE_A_STEP = 0.25
# Even where no run hints at a second step, one is ruled out that is this many times the noise, or this share of the
# first. A step that was found tends to measure larger than it is.
OBVIOUS_SECOND_STEP, SECOND_STEP_SHARE = 4, 0.8
# A printed value with four significant digits or more counts as exact.
FINEST_ROUNDING = 1e-3

# Gradual changes

# An exact metric with more changes than this in sight moves all the time. Each level stretch allows two more, up to
# the second figure, since each change costs up to twenty runs.
MOST_STEPS, MOST_STEPS_EVER = 8, 24
# A change with this share of all movement is followed even in a metric that moves all the time.
STANDS_OUT = 0.2
# Each half of a slope holds half of it, while two of three equal steps hold two thirds; this lies between.
SLOPE_SHARE = 0.58

# Failures

# An end that gives no number in this many runs is taken never to give one.
TRIES_OF_AN_END = 3
# A revision that worked and then fails this often in a row is broken: a 50% flake does so once in 4,000 tries. A
# failure that strikes less than once in so many runs is too rare to follow.
RUNS_PER_FAILURE = 12
# Where both ends fail at times, "no change" rules out this difference of their rates. A gate has runs for no less.
FAILURE_RATE_RULED_OUT = 0.4
# After this many broken revisions in one stretch, the untried ones between them are taken to be broken too.
MOST_BROKEN = 24

# Merges, reverts and hunks

# How far two measurements of one change may differ in size. A noisy step is measured only until it is certain.
EXACT_SIZE_TOLERANCE, NOISY_SIZE_TOLERANCE = 0.001, 0.3
# A branch is blamed for its merge's step only if it shows that step by itself, to within this share.
BRANCH_TOLERANCE = 0.5
# Among more changes on a branch than this, some choice of them would add up to the merge's by chance.
MOST_COMBINED = 8
# With this share of a change taken back it counts as undone, since a revert need not be exact.
UNDONE_SHARE = 0.75
# A revert of less than this share leaves most of the change in force, and is not looked for.
LEAST_REVERT = 0.4
# A large commit has its lines edited by hundreds of others. Only this many, the most like a revert, are run.
MOST_REVERTS_TRIED = 6
# Undoing hunks restores an exact value when it comes this near, as a share both of itself and of the step: a release
# changes much besides. The second figure is for a step to NaN or an error, which has no size to go by.
RESTORED_WITHIN, RESTORED_FROM_FAILURE_WITHIN = 0.01, 0.05
# It restores a noisy value when a remainder of this share of the step is ruled out. Less takes too many runs.
NOISY_REMAINDER = 1 / 3
# Where the step is clear of the noise, it is enough to win this share of it back.
RESTORED_SHARE_OF_A_CLEAR_STEP = 0.8

# Runs with other seeds, where two revisions draw other random numbers

# A score over a few samples takes few values, so fewer gaps than this may agree by chance.
FEWEST_GAPS = 4
# A mean gap is expected to be about three times the gaps' spread, as it is where the draws hardly matter. Any value
# keeps the interval true; this one settles such a case with the fewest gaps.
PRIOR_PRECISION_OF_A_GAP = 0.1
LIKELY_SIGN = 0.9  # the bet on each gap's sign. Eight in a row then win over 100
# Where only the draws differ, the gaps spread 1.4 times as widely as one side's values. This is far beyond it.
MOST_SPREAD_OF_GAPS = 3.0
# A search tries so many seeds. It goes on to the larger number while the mean is this many standard errors from 0.
USUAL_SEEDS, MOST_SEEDS, SUGGESTIVE_ERRORS = 10, 30, 2.0

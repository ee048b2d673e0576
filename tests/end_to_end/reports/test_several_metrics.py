from dataclasses import replace

from tests.command_line import trainbisect
from tests.results import commit, search
from tests.toys import LOSS
from trainbisect.report.find.markdown import search_markdown
from trainbisect.values.records.explanation import Aspect, Difference, Explanation


def test_a_culprit_of_two_metrics_is_named_and_explained_once():
    record, other = search(0, 20, 7), search(0, 20, 7, 2.0, 1.0, "samples_per_second")
    why = Explanation(commit(6), commit(7), "mlm", "one step", (Difference(Aspect.AUTOCAST, "Autocast is gone."),))
    changes = tuple(replace(each, explanation=why) for each in (*record.changes, *other.changes))
    text = search_markdown(replace(record, changes=changes, outcomes=record.outcomes + other.outcomes))
    assert [text.count(part) for part in ("###", "Culprit:", "Also: samples", "Autocast is gone")] == [1, 1, 1, 1]


def test_the_terminal_gives_one_culprit_and_one_hunk_under_all_the_metrics_that_they_moved(toy, desk):
    culprit = toy.step()
    (desk / "bench.py").write_text("import toy\nprint('loss =', toy.VALUE)\nprint('eval_loss =', 2 * toy.VALUE)")
    report = trainbisect(
        "find", *toy.range, "--no-explain", "--hunks", *LOSS[:2], "--metric", "eval_loss", *LOSS[2:]
    ).stdout
    assert report.lstrip().startswith("Regression: loss 1 → 2.5 (+150%)\nRegression: eval_loss 2 → 5 (+150%)\n")
    assert (report.count(f"culprit      {culprit[:9]}"), report.count("+VALUE = 2.5")) == (1, 1)

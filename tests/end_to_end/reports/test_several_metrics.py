from dataclasses import replace

from tests.results import commit, search
from trainbisect.report.find.markdown import search_markdown
from trainbisect.values.records.explanation import Aspect, Difference, Explanation


def test_a_culprit_of_two_metrics_is_explained_once():
    record, other = search(0, 20, 7), search(0, 20, 7, 2.0, 1.0, "samples_per_second")
    why = Explanation(commit(6), commit(7), "mlm", "one step", (Difference(Aspect.AUTOCAST, "Autocast is gone."),))
    changes = tuple(replace(each, explanation=why) for each in (*record.changes, *other.changes))
    text = search_markdown(replace(record, changes=changes, outcomes=record.outcomes + other.outcomes))
    assert (text.count("Autocast is gone"), text.count("As for loss")) == (1, 1)

from tests.results import commit
from trainbisect.diagnose.moves import Moves
from trainbisect.values.metric import metric_from_name
from trainbisect.values.records.explanation import Aspect, Difference, Explanation
from trainbisect.values.records.profile import Hotspot

SLOWER, FASTER = (Hotspot(function="f", path="a.py", line=1, good_ms=5, bad_ms=ms) for ms in (9, 1))
DIFFERENCES = tuple(Difference(each, "") for each in (Aspect.AUTOCAST, Aspect.GRADIENTS, Aspect.OPERATORS))
FOUND = Explanation(commit(1), commit(2), "", "", DIFFERENCES, hotspots=(SLOWER, FASTER))


def causes(name, before, after):
    found = Moves([(metric_from_name(name), (before, after))]).causes(FOUND)
    return [each.aspect for each in found.differences], found.hotspots


def test_a_slowdown_is_not_explained_by_what_got_faster_or_by_other_values():
    assert causes("samples_per_second", 9, 5) == ([Aspect.AUTOCAST, Aspect.OPERATORS], (SLOWER,))
    assert causes("seconds", 9, 5)[1] == (FASTER,)


def test_a_loss_is_not_explained_by_the_number_of_operators():
    assert causes("loss", 1, 2)[0] == [Aspect.AUTOCAST, Aspect.GRADIENTS]


def test_a_slowdown_may_come_from_another_shape_but_not_from_a_module_that_is_called_so():
    larger = Difference(Aspect.ACTIVATIONS, "", is_of_shape=True)
    found = Explanation(commit(1), commit(2), "", "", (larger, Difference(Aspect.ACTIVATIONS, "in reshape")))
    assert Moves([(metric_from_name("seconds"), (5, 9))]).causes(found).differences == (larger,)

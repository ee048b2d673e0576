from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from trainbisect.diagnose.behaviour.differences import differences
from trainbisect.diagnose.behaviour.recording import Behaviour, Call, Mismatches, RecordedEvent, Usage
from trainbisect.values.records.explanation import Aspect


def event(name, what="output", value=1.0, **fields):
    return replace(RecordedEvent(what, name, 1, name, "Linear", "float32", (2,), 0.0, (value, 0.0)), **fields)


def model(*events, **fields):
    return Behaviour((Call("Model", events, **fields),))


def found(good, bad):
    return [(each.aspect, each.module) for each in differences(good, bad)]


events = st.builds(
    event,
    st.text("abc"),
    st.sampled_from(["input", "output", "gradient", "weight-gradient"]),
    st.floats(-1e38, 1e38),
    not_finite=st.sampled_from([0.0, 0.5]),
)


@given(st.lists(events, unique_by=lambda each: each.key), st.none() | st.floats())
def test_no_behaviour_differs_from_itself(seen, scale):
    assert found(model(*seen, loss_scale=scale), model(*seen, loss_scale=scale)) == []


def test_only_the_first_module_to_diverge_is_named():
    good = model(event("a"), event("b"), event("c"))
    assert found(good, model(event("a"), event("b", value=2), event("c", value=9))) == [(Aspect.ACTIVATIONS, "b")]


def test_what_is_rounding_in_half_precision_is_divergence_in_full():
    assert found(*(model(event("a", value=value, dtype="float16")) for value in (1, 1.002))) == []
    assert found(*(model(event("a", value=value)) for value in (1, 1.002))) == [(Aspect.ACTIVATIONS, "a")]


def test_gradients_are_compared_without_their_loss_scale():
    good, bad = (model(event("a", "gradient", scale), loss_scale=scale) for scale in (65536.0, 1.0))
    assert found(good, bad) == [(Aspect.LOSS_SCALE, None)]


def test_a_gradient_that_is_zero_but_for_rounding_does_not_diverge():
    good, bad = (model(event("w", "weight-gradient"), event("b", "weight-gradient", dust)) for dust in (1e-9, -3e-9))
    assert found(good, bad) == []


def test_an_overflow_that_was_fixed_is_told_as_that():
    (only,) = differences(model(event("a", not_finite=1.0)), model(event("a")))
    assert only.summary == "Activations now stay finite. They used to stop being finite in a (Linear)."


def test_weights_that_could_not_be_carried_across_are_admitted():
    (only,) = differences(model(), model(weights=Mismatches(unmatched=("head.bias",))))
    assert "still differ" in only.summary
    assert "head.bias" in only.summary


def test_a_time_counts_only_when_it_is_large_in_every_way():
    def timed(seconds, others=0.01):
        return Behaviour(operators={"aten::mm": Usage(1, seconds), "aten::add": Usage(1, others)})

    assert found(timed(0.01), timed(0.5)) == [(Aspect.TIME, None)]
    assert found(timed(0.001), timed(0.01)) == found(timed(1), timed(2)) == []
    assert found(timed(0.01, others=9), timed(0.5, others=9)) == []


def test_more_xla_transfers_are_a_difference():
    good, bad = (Behaviour(xla={"compilations": 1, "transfers to the host": count}) for count in (0, 3))
    assert [each.summary for each in differences(good, bad)] == ["XLA transfers to the host went from 0 to 3."]

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainbisect.base.codec import decode, encode
from trainbisect.base.errors import CorruptError
from trainbisect.values.measurement import Measurement, observed
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.revision import Revision


@given(st.dictionaries(st.text(), st.floats()), st.none() | st.text() | st.sampled_from(["null", "nan", "1"]))
def test_a_value_comes_back_whole_from_strict_json(metrics, log):
    measurement = Measurement("1", "nan", observed(metrics), Failure(FailureKind.CRASH, "true", log=log))
    assert repr(decode(Measurement, json.loads(json.dumps(encode(measurement), allow_nan=False)))) == repr(measurement)


def test_a_default_that_was_not_stored_is_written_out():
    assert encode(decode(Failure, {"kind": "crash", "signature": ""})) == encode(Failure(FailureKind.CRASH, ""))


@pytest.mark.parametrize(
    "data", [{"id": 5, "date": "2024-01-01T00:00:00Z"}, {"id": "a", "date": "2024-01-01T00:00:00"}, {}]
)
def test_data_of_the_wrong_shape_is_corrupt(data):
    with pytest.raises(CorruptError, match="a value is missing or wrong"):
        decode(Revision, data)

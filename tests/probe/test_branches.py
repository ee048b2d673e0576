"""Which tests of a value with no data may be answered."""

import pytest

from trainbisect_probe.meta.branches import harmless_answer, is_compared_as_float


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "train.py").write_text(text)
        return str(tmp_path / "train.py")

    return write


@pytest.mark.parametrize(
    ("code", "answer"),
    [
        ("assert loss > 0", True),
        ("if loss > 5: print('high')", False),
        ("if (loss >\n 5):\n    logger.warning('high')\nelse:\n    logger.info('low')", False),
        ("if loss < best:\n    best = loss\n    torch.save(model, 'a')", False),
        ("best = min(best, loss)", False),
        ("if loss > 5: continue_with(model)", None),
        ("if loss > 5: print('high')\nelse: loss.backward()", None),
        ("if loss > 5: x = x.log_softmax(-1)", None),
        ("if loss > 5: x.logsumexp(-1)", None),
        ("while loss > 5: print('high')", None),
        ("is_high = loss > 5", None),
    ],
)
def test_only_a_test_that_cannot_change_the_work_is_answered(written, code, answer):
    assert harmless_answer(written(code), 1) is answer


def test_code_with_no_source_is_refused():
    assert harmless_answer("<string>", 1) is None


@pytest.mark.parametrize(
    ("code", "is_compared"),
    [
        ("if float(loss) > 5: skip()", True),
        ("value = float(loss)\nif 2 * value > 5: skip()", True),
        ("value = float(loss)\nif value > 5: print('high')", False),
        ("value = float(loss)\nif value is None or step > 5: skip()", False),
        ("if math.isnan(loss) or step > 5: skip()", False),
    ],
)
def test_a_plain_float_is_followed_to_its_comparison(written, code, is_compared):
    assert is_compared_as_float(written(code), 1) is is_compared

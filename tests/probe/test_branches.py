"""Which tests of a value with no data may be answered."""

import pytest

from trainbisect_probe.meta.branches import harmless_answer, is_compared_as_float, only_reports_a_number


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
        ("if loss > 5: raise ValueError", False),
        ("if not loss < 5: raise ValueError", True),
        ("assert not loss > 5", False),
        ("if loss > 5: train_more(); torch.save(model, 'a')", None),
        ("if loss < best: best = loss; torch.save(model, 'a'); break", None),
        ("if loss > 5: skips = True; print('high')", None),
        ("repeats = min(8, loss)", None),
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
    assert is_compared_as_float([(written(code), "train", 1)]) is is_compared


def test_a_float_is_followed_out_of_the_function_that_returns_it(written):
    file = written("def read(loss):\n    return float(loss)\nif read(loss) > 5: skip()")
    assert is_compared_as_float([(file, "read", 2), (file, "<module>", 3)])


@pytest.mark.parametrize(
    ("code", "is_allowed"),
    [
        ("bar(step, '%d of %d' % (correct, total))", True),
        ("print(int(correct))", True),
        ("correct += int(hits)", True),
        ("rows = batch[: int(hits)]", False),
        ("for _ in range(int(hits)): print('again')", False),
    ],
)
def test_an_integer_may_be_shown_and_added_up_but_is_no_size(written, code, is_allowed):
    assert only_reports_a_number(written(code), 1) is is_allowed

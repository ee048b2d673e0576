"""Which tests of a value with no data may be answered."""

import pytest

from trainbisect_probe.meta.branches import harmless_answer, only_reports_a_number
from trainbisect_probe.meta.plain_numbers import decisions_on_plain_numbers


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
    ("code", "lines"),
    [
        ("if float(loss) > 5: skip()", [1]),
        ("if math.exp(loss.item()) > 5: skip()", [1]),
        ("value = float(loss)\nif 2 * value > 5: skip()", [2]),
        ("losses.append(loss.item())\nmean = np.mean(losses[-9:])\nif mean > 5: skip()", [3]),
        ("self.last = float(loss)\ndef check(self):\n    if self.last > 5: skip()", [3]),
        ("meter.update(float(loss))\nif meter.average > 5: skip()", [2]),
        ("check(step, loss.item())\ndef check(at, x):\n    if at > 5: skip()\n    if sqrt(x) > 5: skip()", [4]),
        ("value = float(loss)\nif value: skip()", [2]),
        ("losses.append(float(loss))\nfor each in losses:\n    if math.isclose(each, 0): skip()", [3]),
        ("logs = dict(loss=float(loss))\nfor _ in range(int(logs['loss'] * 4)): again()", [2]),
        ("value = float(loss)\nif value > 5: print('high')", []),
        ("value = float(loss)\nif value is None or step > 5: skip()", []),
        ("losses.append(float(loss))\nif len(losses) > 5: skip()", []),
        ("value = loss.item()\nif value > 5: skip()", []),  # the stand-in itself notices that
        ("if math.isnan(loss) or step > 5: skip()", []),
    ],
)
def test_a_plain_number_is_followed_to_the_decisions_on_it(written, code, lines):
    found = decisions_on_plain_numbers([(written(code), "train", 1)])
    assert [line for _, its in found for line in sorted(its)] == lines


def test_it_is_followed_out_of_the_function_that_returns_it_and_into_another_file(written, tmp_path):
    library = written("def read(loss):\n    value = float(loss)\n    return value\ndef other(value): return value > 5")
    (script := tmp_path / "main.py").write_text("seen = read(loss)\nif seen > 5: skip()")
    frames = [(library, "read", 2), (str(script), "<module>", 1)]
    assert list(decisions_on_plain_numbers(frames)) == [(str(script), {2})]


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

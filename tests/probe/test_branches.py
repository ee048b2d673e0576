"""Which tests of a value with no data may be answered."""

import pytest

from trainbisect_probe.meta.branches import harmless_answer, only_reports_a_number
from trainbisect_probe.meta.plain_numbers import Flow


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
    flow, file = Flow(), written(code)
    flow.read([(file, "train", 1)])
    assert sorted(flow.deciding[file]) == lines


def test_it_is_followed_out_of_the_function_that_returns_it_and_into_another_file(written, tmp_path):
    library = written("def read(loss):\n    value = float(loss)\n    return value\ndef other(value): return value > 5")
    (script := tmp_path / "main.py").write_text("seen = read(loss)\nif seen > 5: skip()")
    (flow := Flow()).read([(library, "read", 2), (str(script), "<module>", 1)])
    assert flow.deciding == {library: set(), str(script): {2}}


@pytest.mark.parametrize(
    ("use", "function", "in_library", "in_script"),
    [
        ("check(step, value)", "def check(at, x):\n    if at > 5: skip()\n    if x > 5: skip()", {3}, set()),
        ("stopper(value)", "def __call__(self, x):\n    if x > self.best: self.stop = True", {2}, set()),
        ("guard(value)", "def __call__(self, x, /):\n    return x > 5\ndef __call__(self): pass", {2}, set()),
        ("check(value)", "def check(*all):\n    if all[0] > 5: skip()", {2}, set()),
        ("check(loss=value)", "def check(**named):\n    if named['loss'] > 5: skip()", {2}, set()),
        ("mean = smooth(value)\nif mean > 5: skip()", "def ema(x):\n    return x / 2", set(), {3}),
        ("meter.take(value)\nif meter.mean > 5: skip()", "def take(self, x):\n    self.mean = x", set(), {3}),
        ("at = count(value)\nif at > 5: skip()", "def count(x):\n    return value + 1", set(), set()),
    ],
)
def test_it_is_followed_into_a_function_of_another_file_and_back(
    written, tmp_path, use, function, in_library, in_script
):
    library, flow = written(function), Flow()
    (script := tmp_path / "main.py").write_text(f"value = float(loss)\n{use}")
    flow.read([(str(script), "<module>", 1)])
    flow.enter((str(script), 2), library, function[4:].partition("(")[0], 1)
    assert flow.deciding == {library: in_library, str(script): in_script}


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

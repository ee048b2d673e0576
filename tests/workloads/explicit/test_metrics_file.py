import csv
import io
import json
import math
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.observations import sums, units_of, values_of
from trainbisect.base.errors import SetupError
from trainbisect.workloads.explicit import metrics_file
from trainbisect.workloads.explicit.documents import is_json, json_rows
from trainbisect.workloads.explicit.metrics_file import MetricsFile
from trainbisect.workloads.explicit.rows import summary
from trainbisect.workloads.explicit.tables import table_rows

# In each of these the loss is 2.5 at step 1, and 1.25 at step 2.
SAME_RUN = {
    "json lines": '{"step": 1, "loss": 2.5}\n{"step": 2, "loss": 1.25}\n',
    "json lines with gaps": '{"step": 1, "loss": 2.5}\r\n\r\n{"step": 2, "loss": "1.25"}\r\n{"step": 3, "loss": null}',
    "a list": '[{"step": 1, "loss": 2.5, "done": false}, {"step": 2, "loss": 1.25, "run": "b"}]',
    "columns": '{"step": [1, 2], "loss": [2.5, 1.25], "betas": [0.9, 0.99, 0.5]}',
    "nested": '{"step": 1, "train": {"loss": 2.5}}\n{"step": 2, "train": {"loss": 1.25}}',
    "a Trainer's state": '{"global_step": 2, "log_history": [{"step": 1, "loss": 2.5}, {"step": 2, "loss": 1.25}]}',
    "named values": '[{"name": "loss", "value": 2.5, "step": 1}, {"name": "loss", "value": 1.25, "step": 2}]',
    "csv": "step,loss\n1,2.5\n2,1.25\n",
    "spaces and quotes": 'step, loss\r\n1, "2.5"\r\n2 , 1.25 \r\n,\r\n',
    "sparse": "epoch,loss,step,val_loss\n0,2.5,1,\n0,1.25,2,\n0,,2,3.0\n",
    "long": "step,metric,value\n1,loss,2.5\n1,lr,0.1\n2,loss,1.25\n2,lr,0.1\n",
    "semicolons": "step;loss\n1;2,5\n2;1,25\n",
    "a sep line": "sep=;\nstep;loss\n1;2,50\n2;1,250\n",
    "tabs": "step\tloss\n1\t2,5\n2\t1,25\n",
    "quoted commas": 'step,loss\n1,"2,5"\n2,"1,25"\n',
    "a title and a total": "Run of 3 May,\n,\nstep,loss\n1,2.5\n2,1.25\nTotal,3.75\nSaved by hand,\n",
    "a repeated heading": "step,loss\n1,2.5\nstep,loss\n2,1.25\n",
    "an index": ",step,loss\n0,1,2.5\n1,2,1.25\n",
}


@pytest.fixture
def written(tmp_path):
    """Returns the rows of a file, as a run that writes this content would give them."""
    (tmp_path / "tmp").mkdir()

    def rows(content, path="{tmp}/m", mode="wb"):
        file = MetricsFile(path, tmp_path)
        file.prepare(tmp_path)
        if content is not None:
            with (tmp_path / path.replace("{tmp}", "tmp")).open(mode) as stream:
                stream.write(content if isinstance(content, bytes) else content.encode())
        return list(file.rows(tmp_path))

    return rows


@pytest.mark.parametrize("text", SAME_RUN.values(), ids=SAME_RUN)
def test_every_form_gives_the_same_values(written, text):
    rows = written(text)
    assert sums(summary(rows))["loss"] == (2, 3.75)
    assert summary(row for row in rows if row.step == 1).metrics["loss"].value == 2.5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", ["csv", "json lines"])
def test_as_windows_saves_it(written, form, encoding):
    assert values_of(summary(written(SAME_RUN[form].replace("\n", "\r\n").encode(encoding)))) == {
        "step": 2,
        "loss": 1.25,
    }


@pytest.mark.parametrize(
    ("text", "metrics", "units"),
    [
        ("loss,1.5\nacc,0.25\n", {"loss": 1.5, "acc": 0.25}, {}),
        ("loss\n1.5\n", {"loss": 1.5}, {}),
        ("time (ms),top (1)\n12.5,3\n", {"time": 12.5, "top (1)": 3}, {"time": "ms"}),
        ("acc;tokens\n45,5%;1.234.567\n", {"acc": 45.5, "tokens": 1234567}, {"acc": "%"}),
        ('[{"name": "fit", "value": 3, "unit": "ms"}]', {"fit": 3}, {"fit": "ms"}),
        ("name,loss\nsmall,2\nlarge,1\n", {"small.loss": 2, "large.loss": 1}, {}),
        ('{"name": "run 1712", "loss": 2}', {"loss": 2}, {}),
        ('loss,tokens\n1.5,"36,000"\n', {"loss": 1.5, "tokens": 36000}, {}),
        ('{"loss": Infinity}', {"loss": math.inf}, {}),
    ],
)
def test_names_and_units(written, text, metrics, units):
    printed = summary(written(text))
    assert (values_of(printed), units_of(printed)) == (metrics, units)


@pytest.mark.parametrize("last", ["#DIV/0!", "failed", '"1,234"'])
def test_an_earlier_value_never_stands_in_for_an_unreadable_one(written, last):
    printed = summary(written(f"step,loss\n1,2\n2,{last}\n"))
    assert "loss" not in printed.metrics
    assert "line 3" in printed.unread["loss"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "the run wrote no file"),
        ("", "wrote no number"),
        ('{"model": "bert"}', "wrote no number"),
        ('{"loss": 1}\n{"loss": ', "not JSON at line 2"),
        ("[" * 100_000, "nested too deeply"),
        ("1,2.5\n2,1.25\n", "no row of names"),
        ("step,loss\n1,2,5\n", "line 2, has more values"),
        ("loss,loss\n1,2\n", 'two columns named "loss"'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_used_says_why(written, text, cause):
    with pytest.raises(SetupError, match=cause):
        written(text)


def test_a_file_past_the_limit_is_refused(written, monkeypatch):
    monkeypatch.setattr(metrics_file, "MOST_BYTES", 8)
    with pytest.raises(SetupError, match="larger than"):
        written(SAME_RUN["csv"])


def test_what_an_earlier_run_left_does_not_count(written, tmp_path):
    written("step,loss,acc\n1,9,1\n", "m.csv")
    assert sums(summary(written("1,2,\n", "m.csv", mode="ab"))) == {"step": (1, 1), "loss": (1, 2)}
    os.utime(tmp_path / "m.csv", (1, 1))
    with pytest.raises(SetupError, match="older than the run"):
        written(None, "m.csv")


@given(
    st.lists(st.tuples(st.floats(allow_nan=False), st.integers(-(10**8), 10**8)), min_size=1, max_size=6),
    st.sampled_from([",", ";", "\t", "json"]),
)
def test_whatever_python_writes_is_read_back(values, form):
    records, text = [{"loss": loss, "tokens": tokens} for loss, tokens in values], io.StringIO()
    if form == "json":
        rows = json_rows(json.dumps(records), "m")
    else:
        csv.writer(text, delimiter=form).writerows([("loss", "tokens"), *values])
        rows = table_rows(text.getvalue(), "m")
    assert values_of(summary(rows)) == records[-1]


@given(st.lists(st.sampled_from([*'{}[]":,;\t\r\n\0 1.e-%#', "loss", "step", "name", "value", "null", "(ms)"])))
def test_any_text_gives_values_or_a_message(pieces):
    text = "".join(pieces)
    try:
        printed = summary((json_rows if is_json(text) else table_rows)(text, "m"))
    except SetupError as error:
        assert error.next_step  # noqa: PT017
    else:
        assert printed.metrics.keys().isdisjoint(printed.unread)

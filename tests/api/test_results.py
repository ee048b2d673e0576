import math
import pickle
from dataclasses import asdict, replace
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.commands.test_saved import COMPARISON
from tests.compatibility.fixtures import FIXTURES
from tests.store.test_searches import BAD, GOOD, RECORD
from trainbisect import CompareResult, ExplainResult, FindResult, RunResult
from trainbisect.api.results import result_of
from trainbisect.report.compare.json import comparison_json
from trainbisect.report.explain.json import explanation_json
from trainbisect.report.find.json import search_json
from trainbisect.report.find.markdown import search_markdown
from trainbisect.report.sweep.json import sweep_json
from trainbisect.store.searches import load_searches
from trainbisect.values.change import ChangeKind
from trainbisect.values.metric import Metric
from trainbisect.values.records.explanation import Aspect, Difference, Explanation, Operator
from trainbisect.values.records.search import FailureCounts
from trainbisect.values.records.sweep import NewSeries, StoredStep, SweepRecord, TaskReport, TaskStatus, UnsearchedStep
from trainbisect.values.workload import Configuration

EXPLANATION = Explanation(
    GOOD,
    BAD,
    "train",
    "a step",
    (Difference(Aspect.DTYPE, "It differs."),),
    operators=(Operator("mm", 1, 2, 0.1, 0.2),),
)
FLAKY = replace(
    RECORD.changes[0], before=math.nan, failures=(FailureCounts(0, 9), FailureCounts(4, 9)), explanation=EXPLANATION
)
SEARCHES = [replace(RECORD, changes=(FLAKY,)), *load_searches(FIXTURES / "results")[0]]
FIT = Configuration("fit", {"rank": "8"})
STEP = StoredStep(FIT, Metric("loss"), ChangeKind.REGRESSION, 1.0, math.inf, GOOD, BAD)
SWEEP = SweepRecord(
    Path("results"),
    "desk",
    (TaskReport(BAD, FIT, TaskStatus.STORED),),
    (),
    1.0,
    searches=(replace(RECORD, benchmark="fit"),),
    unsearched=(UnsearchedStep(STEP, "no network"),),
    still_open=(STEP,),
    new_series=(NewSeries(FIT, (STEP,)),),
)


def plain(value):
    """Without the attributes that are not in the JSON."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if key not in ("id", "_json", "_markdown")}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


@pytest.mark.parametrize(
    ("kind", "json"),
    [
        *((FindResult, search_json(each)) for each in SEARCHES),
        (CompareResult, comparison_json(replace(COMPARISON, search=RECORD))),
        (RunResult, sweep_json(SWEEP)),
        (ExplainResult, explanation_json(EXPLANATION)),
    ],
)
def test_every_field_of_the_json_is_an_attribute(kind, json):
    result = result_of(kind, json, "", id=None)
    assert plain(asdict(result)) == plain(json)
    result.to_json().clear()
    assert pickle.loads(pickle.dumps(result)).to_json() == json != {}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("href", "src") or name.startswith("on")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> </div><style>p {color: red}</style> <img src=x onerror=alert(1)>",
        "![a](x.png) [b](javascript:alert(1)) **c** `d` | $e$ &amp; @someone #12",
    ],
)
def test_in_a_notebook_users_text_stays_text_and_nothing_styles_the_page(text):
    culprit = replace(BAD, subject=text, author=text, url="javascript:alert(1)")
    change = replace(RECORD.changes[0], culprit=culprit, notes=(text,))
    record = replace(RECORD, changes=(change,), workload=text, history=text, command=f"```\n{text}")
    page = Page(result_of(FindResult, search_json(record), search_markdown(record), id=None)._repr_html_())
    table = {"table", "thead", "tbody", "tr", "th", "td"}
    assert page.tags == {"div", "h3", "ul", "li", "p", "code", "pre", "details", "summary", *table}
    assert (page.links, page.text.count(text)) == ([], 6)

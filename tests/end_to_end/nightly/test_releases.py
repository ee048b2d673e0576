"""`run --package`."""

import json
import shlex

from asv.results import iter_results

from tests.command_line import FEW_RUNS, assert_refused, only_change, trainbisect
from tests.indexes import serve_index, wheel

PROJECT = '[benchmarks.fit]\ncommand = ["python", "fit.py"]\nmetrics = { loss = {} }\n'
# 1.1 is a late fix of the old series.
HISTORY = (("1.0", 1, "01"), ("1.1", 1, "09"), ("2.0", 1, "03"), ("2.1", 3, "04"), ("2.2", 3, "05"))
RELEASES = [
    wheel("demo", version, {"demo.py": f"LOSS = {loss}"}, uploaded=f"2023-{month}-01")
    for version, loss, month in HISTORY
]


def test_releases_are_swept_bisected_and_published_in_order_and_stock_asv_sees_none(desk):
    (desk / "trainbisect.toml").write_text(PROJECT)
    (desk / "fit.py").write_text("import demo\nprint('loss =', demo.LOSS)")

    def published():
        assert trainbisect("publish").returncode == 0
        return json.loads((desk / "site/data/results.json").read_text())

    with serve_index(*RELEASES) as index:
        variables = {"UV_DEFAULT_INDEX": index.url}
        sweep = ("run", "1.0", "1.1", "2.2", "--package", "demo", "--bench", "fit", "--json")
        assert trainbisect(*sweep, variables=variables).returncode == 0
        site = published()
        assert [each["id"] for each in site["revisions"]] == ["1.0", "1.1", "2.2"]
        (event,) = site["events"]
        printed = trainbisect(*shlex.split(event["command"])[1:], "--json", *FEW_RUNS, variables=variables)
        assert (event["culprit"], only_change(json.loads(printed.stdout))["revision"]) == (None, "2.1")
        night = json.loads(trainbisect(*sweep, "--find", "--min-effect", "90%", *FEW_RUNS, variables=variables).stdout)
    assert [task["status"] for task in night["tasks"]] == ["stored"] * 3
    assert [each["culprit"] for each in published()["events"]] == ["2.1"]
    assert list(iter_results(desk / "results")) == []
    assert_refused(trainbisect(*sweep, "--repo", "."), "two different histories")

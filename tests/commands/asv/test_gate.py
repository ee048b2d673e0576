"""When asv's one run of each side settles `asv continuous`, and when more are made."""

import math
from types import SimpleNamespace

import pytest

from trainbisect.commands.asv import gate as asv_gate
from trainbisect.search import comparison
from trainbisect.search.types import Reading, Settings
from trainbisect.values.measurement import Measurement, observed
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.options import Options
from trainbisect.values.progress import Observer
from trainbisect.values.records.comparison import ComparisonRecord, is_regression
from trainbisect.workloads.benchmarks.series import configuration_of

HEALTHY = {"samples_per_second": 100.0, "eval_loss": 2.0, "train_loss": 3.0, "loss_scale": 65536.0}
CRASH = Failure(FailureKind.CRASH, "KeyError")
EXACT = ["eval_loss", "train_loss", "loss_scale"]


@pytest.fixture
def gate(monkeypatch):
    """Judges asv's runs of a base and a head. Further runs are healthy, but for what the head gives `again`.

    Returns the verdict, and the metrics of each further comparison.
    """

    def judge(device, base, head, again=None):
        made = []

        def compare(request, observer, metrics, earlier=()):
            made.append([metric.name for metric in metrics])
            runs = [run_of("base", {}), run_of("head", again or {})]
            seen = comparison.compare(
                lambda sides, _: [
                    {each.name: Reading(at, runs[at].value(each.name)) for each in metrics} for at in sides
                ],
                metrics,
                Settings(),
            )
            return ComparisonRecord("repo", "mlm", None, None, seen, 0.99, 0, 0.0, None, (), "")

        monkeypatch.setattr(asv_gate, "compare", compare)
        first = {"base": run_of("base", base), "head": run_of("head", head)}
        state = SimpleNamespace(recall=lambda side, _: first[side], options_for=lambda _: Options())
        configuration = configuration_of("mlm", (device, "fp16"))
        return asv_gate.judge(state, "base", "head", configuration, HEALTHY, None, Observer()), made

    return judge


@pytest.fixture
def further_comparisons(gate):
    def judge(device, base, head):
        verdict, made = gate(device, base, head)
        assert {each.metric.name for each in verdict.comparisons} >= set(EXACT)
        assert not any(map(is_regression, verdict.comparisons)), "one run of each side must not condemn a change"
        return made

    return judge


def run_of(side, change):
    return (
        Measurement(side, side, {}, change) if change is CRASH else Measurement(side, side, observed(HEALTHY | change))
    )


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ({}, {}),
        ({}, {"samples_per_second": 10.0}),
        ({}, {"eval_loss": 2.03, "train_loss": 9.0}),
        ({"loss_scale": 1.0}, {}),
        ({"eval_loss": math.nan}, {}),
        (CRASH, {}),
    ],
)
def test_on_xla_cpu_a_change_that_is_no_worse_costs_no_further_run(further_comparisons, base, head):
    assert further_comparisons("xla-cpu", base, head) == []


@pytest.mark.parametrize("head", [{"loss_scale": 1.0}, {"eval_loss": 2.1}, {"train_loss": math.nan}, CRASH])
def test_a_worsening_is_confirmed_without_waiting_for_timings(further_comparisons, head):
    assert further_comparisons("xla-cpu", {}, head) == [EXACT]


@pytest.mark.parametrize("head", [{"loss_scale": 1.0}, {"eval_loss": 2.1}, {"train_loss": math.nan}, CRASH])
def test_a_worsening_that_further_runs_repeat_is_condemned(gate, head):
    verdict, _ = gate("xla-cpu", {}, head, again=head)
    assert any(map(is_regression, verdict.comparisons))


def test_gated_throughput_always_gets_drawn_runs(further_comparisons):
    assert further_comparisons("cuda", {}, {}) == [["samples_per_second", *EXACT]]
    assert further_comparisons("cuda", {}, {"eval_loss": 2.1}) == [EXACT, ["samples_per_second", *EXACT]]

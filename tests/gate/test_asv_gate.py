"""When asv's one run of each side settles `asv continuous`, and when more are made."""

import math
from types import SimpleNamespace

import pytest

from trainbisect.commands.asv import gate as asv_gate
from trainbisect.report.progress import ProgressDisplay
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.options import Target
from trainbisect.values.records.comparison import GateVerdict, is_regression
from trainbisect.workloads.benchmarks.series import Configuration

HEALTHY = {"samples_per_second": 100.0, "eval_loss": 2.0, "train_loss": 3.0, "loss_scale": 65536.0}
CRASH = Failure(FailureKind.CRASH, "KeyError")
EXACT = ["eval_loss", "train_loss", "loss_scale"]


@pytest.fixture
def further_comparisons(monkeypatch):
    """For the runs of a base and a head: the metrics of each comparison that follows, all of which find nothing."""

    def judge(device, base, head):
        made = []

        def compare(proposal, observer, metrics, earlier=()):
            made.append([metric.name for metric in metrics])
            return SimpleNamespace(verdict=GateVerdict.NO_REGRESSION, comparisons=())

        def recall(side, configuration):
            run = {"base": base, "head": head}[side]
            return Measurement(side, side, {}, run) if run is CRASH else Measurement(side, side, HEALTHY | run)

        monkeypatch.setattr(asv_gate, "compare", compare)
        state = SimpleNamespace(recall=recall, target=Target())
        configuration = Configuration("mlm", device, "fp16")
        judgement = asv_gate.judge(state, "base", "head", configuration, HEALTHY, None, ProgressDisplay())
        assert not any(map(is_regression, judgement.comparisons)), "one run of each side must not condemn a change"
        return made

    return judge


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


def test_gated_throughput_always_gets_interleaved_runs(further_comparisons):
    assert further_comparisons("cuda", {}, {}) == [["samples_per_second", *EXACT]]
    assert further_comparisons("cuda", {}, {"eval_loss": 2.1}) == [EXACT, ["samples_per_second", *EXACT]]

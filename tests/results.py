"""Invented results with the shape of real ones."""

import hashlib
import random
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from trainbisect.commands.publish import publish
from trainbisect.store.asv.writer import ResultWriter
from trainbisect.store.searches import save_search
from trainbisect.values.change import ChangeKind
from trainbisect.values.measurement import Environment, Machine, Measurement, Observation
from trainbisect.values.metric import Failure, FailureKind, metric_from_name
from trainbisect.values.records.search import Change, MetricOutcome, SearchRecord, Verdict
from trainbisect.values.results import BenchmarkGroup
from trainbisect.values.revision import Revision

MACHINE = Machine("box", "Linux", "x86_64", "Some CPU", 2, 2**33)
OLD = Environment("old", "3.10.1", {"torch": "2.1.2", "datasets": "2.15.0"})
NEW = Environment("new", "3.10.1", {"torch": "2.2.0", "datasets": "2.15.0"})
GROUP = BenchmarkGroup("mlm.Mlm", "v1", {"device": ("cpu", "xla-cpu"), "precision": ("fp32", "fp16", "bf16")})
CRASH = Failure(FailureKind.CRASH, "ValueError: no such argument")
UNAVAILABLE = Failure(FailureKind.UNAVAILABLE, "no bf16 here")
HOME = "https://example.test/project"
BROKEN, FIXED = 305, 1134  # the commits at which loss scaling goes and returns


def commit(number):
    def sha(n):
        return hashlib.sha1(str(n).encode()).hexdigest()

    date = datetime(2022, 11, 1, tzinfo=timezone.utc) + timedelta(hours=3 * number)
    subject, url = f"Make change number {number} to the trainer", f"{HOME}/commit/{sha(number)}"
    return Revision(sha(number), date, True, subject, "Test Author", url, parents=(sha(number - 1),))


def store(folder, revision, metrics, device="cpu", precision="fp32", environment=OLD, machine=MACHINE, **others):
    release, group = others.pop("release", None), others.pop("group", GROUP)
    declared = [replace(metric_from_name(name), unit="samples/s" if "per" in name else "") for name in metrics]
    if "metric_version" in others:
        version = others.pop("metric_version")
        declared = [replace(each, version=version) for each in declared]
    samples = others.pop("samples", {})
    observations = {name: Observation(value, samples=samples.get(name, ())) for name, value in metrics.items()}
    run = Measurement(revision.id, environment.key, observations, **others)
    writer = ResultWriter(folder, machine, "existing-py3.10", "3.10", print)
    return writer.add(revision, group, {"device": device, "precision": precision}, declared, run, environment, release)


def search(good, bad, culprit, before=65536.0, after=1.0, metric="loss_scale"):
    probes, low, high = [good, bad], good, bad
    while high - low > 1:
        probes.append((low + high) // 2)
        low, high = (low, probes[-1]) if probes[-1] >= culprit else (probes[-1], high)
    kind = ChangeKind.REGRESSION if after < before else ChangeKind.IMPROVEMENT
    return SearchRecord(
        verdict=Verdict.FOUND,
        history=HOME,
        workload="mlm, xla-cpu, fp16, tiny",
        benchmark="mlm",
        params={"device": "xla-cpu", "precision": "fp16", "size": "tiny"},
        good=commit(good),
        bad=commit(bad),
        length=bad - good,
        measured=tuple((float(n - good), commit(n)) for n in sorted(probes)),
        outcomes=(MetricOutcome(metric_from_name(metric), Verdict.FOUND),),
        changes=(Change(metric, kind, before, after, commit(culprit), (commit(culprit),), 0.9999),),
        measurements=tuple(
            Measurement(commit(n).id, "old", {metric: Observation(after if n >= culprit else before)}) for n in probes
        ),
        reused=0,
        seconds=93.2,
        finished=commit(2000).date,
        machine=MACHINE,
        environments=(OLD,),
        command=f"trainbisect find {commit(good).label}..{commit(bad).label} --repo {HOME} --bench mlm",
    )


def inconclusive_search():
    """A crash hides the culprit of one metric, and another metric does not move."""
    record = search(0, 20, 7)
    runs = [replace(run, metrics={**run.metrics, "eval_loss": Observation(5.25)}) for run in record.measurements]
    return replace(
        record,
        verdict=Verdict.INCONCLUSIVE,
        changes=(replace(record.changes[0], culprit=None, suspects=(commit(6), commit(7))),),
        measurements=tuple(replace(run, failure=CRASH) if run.revision == commit(6).id else run for run in runs),
        outcomes=(
            MetricOutcome(metric_from_name("loss_scale"), Verdict.INCONCLUSIVE, reason="A suspect does not run."),
            MetricOutcome(metric_from_name("eval_loss"), Verdict.NO_CHANGE, ruled_out=0.0),
        ),
    )


def sweep(folder):
    """Loss scaling is lost and restored, both bisected; bf16 slows with a new environment; fp32 has bad days."""
    noise = random.Random(1)
    for n in range(0, 1440, 36):
        for device, precision, speed in (("cpu", "fp32", 210), ("cpu", "bf16", 150), ("xla-cpu", "fp16", 90)):
            moved = precision == "bf16" and n > 900
            speed *= (0.6 if moved else 1) * noise.lognormvariate(0, 0.05)
            metrics = {"samples_per_second": speed, "eval_loss": 5.25}
            if device == "xla-cpu":
                metrics["loss_scale"] = 1.0 if BROKEN <= n < FIXED else 65536.0
            if precision == "fp32" and n in (720, 756):
                metrics["eval_loss"] = float("nan")
            store(
                folder,
                commit(n),
                metrics,
                device,
                precision,
                NEW if moved else OLD,
                samples={"samples_per_second": tuple(speed * (1 + k / 60) for k in range(-3, 4))},
                failure={("fp32", 180): CRASH, ("bf16", 72): UNAVAILABLE}.get((precision, n)),
                release=f"4.{25 + (n + 150) // 400}.0",
            )
    save_search(folder, search(0, 720, BROKEN))
    save_search(folder, search(720, 1404, FIXED, 1.0, 65536.0))


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """The folder of a published sweep, which tests must not change."""
    folder = tmp_path_factory.mktemp("swept")
    sweep(folder / "results")
    publish(folder / "results", folder / "site")
    return folder / "site"

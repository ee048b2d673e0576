"""The JSON that `compare --json` prints. Users script against it: fields may be added, never changed."""

from trainbisect.base.codec import encode
from trainbisect.report.find.json import search_json
from trainbisect.report.values import about_metric, to_json
from trainbisect.report.wording import last_output
from trainbisect.values.metric import Failure
from trainbisect.values.records.comparison import Comparison, ComparisonRecord, is_regression

SCHEMA = 1


def comparison_json(record: ComparisonRecord) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "verdict": record.verdict.value,
        "base": record.base.id,
        "head": record.head.id,
        "measurements": record.measurements,
        "seconds": round(record.seconds, 2),
        "metrics": [_metric(comparison) for comparison in record.comparisons],
        "confidence": record.confidence,
        "workload": record.workload,
        "machine": encode(record.machine),
        "device": record.device,
        "environments": encode(record.environments),
        "notes": list(record.notes),
        "uncommitted": list(record.uncommitted),
        "command": record.command,
        "interrupted": record.interrupted,
        "find": record.search and search_json(record.search),
    }


def _metric(comparison: Comparison) -> dict[str, object]:
    failure = next((value for value in (comparison.head, comparison.base) if isinstance(value, Failure)), None)
    return {
        "metric": comparison.metric.name,
        **about_metric(comparison.metric),
        "outcome": comparison.outcome.value,
        "regression": is_regression(comparison),
        "before": to_json(comparison.base),
        "after": to_json(comparison.head),
        "change": encode(comparison.change),
        "interval": encode(comparison.interval),
        "tolerance": comparison.metric.tolerance,
        "failure": failure and failure.text,
        "output": failure and last_output(failure),
        "reason": comparison.reason or None,
    }

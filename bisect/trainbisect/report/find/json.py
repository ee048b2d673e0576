"""The JSON that `find --json` prints. Users script against it: fields may be added, never changed."""

from trainbisect.base.codec import encode
from trainbisect.report.explain.json import explanation_json
from trainbisect.report.values import about_metric, to_json
from trainbisect.report.wording import last_output
from trainbisect.values.metric import Failure
from trainbisect.values.records.search import Change, SearchRecord

SCHEMA = 1


def search_json(record: SearchRecord) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "verdict": record.verdict.value,
        "interrupted": record.interrupted,
        "measurements": record.runs_made,
        "reused": record.runs_reused,
        "seconds": round(record.seconds, 2),
        "changes": [_change(change) for change in record.changes],
        "metrics": [
            {
                "metric": outcome.metric.name,
                **about_metric(outcome.metric),
                "verdict": outcome.verdict.value,
                "ruled_out": encode(outcome.ruled_out),
                "noise": encode(outcome.noise),
                "reason": outcome.reason or None,
            }
            for outcome in record.outcomes
        ],
        "good": record.good.id,
        "bad": record.bad.id,
        "workload": record.workload,
        "machine": encode(record.machine),
        "device": record.device,
        "environments": encode(record.environments),
        "notes": list(record.notes),
        "command": record.command,
        "next_command": record.next_command,
    }


def _change(change: Change) -> dict[str, object]:
    culprit = change.culprit
    failure = next((value for value in (change.after, change.before) if isinstance(value, Failure)), None)
    return {
        "metric": change.metric,
        "kind": change.kind.value,
        "before": to_json(change.before),
        "after": to_json(change.after),
        "revision": culprit and culprit.id,
        "suspects": [suspect.id for suspect in change.suspects],
        "confidence": change.confidence,
        "failures": change.failures and dict(zip(("before", "after"), map(encode, change.failures), strict=True)),
        "hunks": encode(change.reversal.hunks) if change.reversal else [],
        "unproved_hunks": encode(change.unproved_hunks),
        "patch": change.reversal and change.reversal.shareable_patch,
        "patched": change.reversal and to_json(change.reversal.value),
        "explanation": change.explanation and explanation_json(change.explanation),
        "share": encode(change.share),
        "gradual": change.gradual,
        "merge": change.merge and change.merge.id,
        "reverted": [revision.id for revision in change.reverted],
        "subject": culprit and culprit.subject,
        "author": culprit and culprit.author,
        "date": culprit.date.isoformat() if culprit and not culprit.is_environment else None,
        "url": culprit and (culprit.pull_request_url or culprit.url),
        "failure": failure and failure.text,
        "output": failure and last_output(failure),
        "notes": list(change.notes),
    }

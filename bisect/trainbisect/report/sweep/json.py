"""The JSON that `run --json` prints. Users script against it: fields may be added, never changed."""

from trainbisect.base.codec import encode
from trainbisect.report.find.json import search_json
from trainbisect.report.sweep import wording
from trainbisect.report.values import to_json
from trainbisect.values.records.sweep import StoredStep, SweepRecord

SCHEMA = 1


def sweep_json(record: SweepRecord) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "results": str(record.results),
        "machine": record.machine,
        "seconds": round(record.seconds, 2),
        "tasks": [
            {
                "revision": task.revision.id,
                **encode(task.configuration),
                "status": task.status.name.lower(),
                "reason": task.reason or None,
            }
            for task in record.tasks
        ],
        "set_aside": encode(record.set_aside),
        "searches": [
            {"bench": search.benchmark, "params": dict(search.params), **search_json(search)}
            for search in record.searches
        ],
        "unsearched": [_step(left.step) | {"error": left.error} for left in record.unsearched],
        "still_open": list(map(_step, record.still_open)),
        "new_series": [
            {**encode(each.configuration), "moves": list(map(_step, each.moves))} for each in record.new_series
        ],
        "notes": wording.notes(record),
    }


def _step(step: StoredStep) -> dict[str, object]:
    return {
        **encode(step.configuration),
        "metric": step.metric.name,
        "kind": step.kind.value,
        "before": to_json(step.before),
        "after": to_json(step.after),
        "good": step.good.id,
        "bad": step.bad.id,
        "revision": step.culprit and step.culprit.id,
    }

"""The JSON that `explain --json` prints. Users script against it: fields may be added, never changed."""

from dataclasses import asdict

from trainbisect.values.explanation import Explanation

SCHEMA = 1


def explanation_json(explanation: Explanation) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "good": explanation.good.id,
        "bad": explanation.bad.id,
        "workload": explanation.workload,
        "watched": explanation.watched,
        "differences": [{**asdict(each), "aspect": each.aspect.value} for each in explanation.differences],
        "bad_inputs": list(explanation.bad_inputs),
        "operators": [asdict(each) for each in explanation.operators],
        "notes": list(explanation.notes),
    }

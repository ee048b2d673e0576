"""The JSON that `explain --json` prints. Users script against it: fields may be added, never changed."""

from trainbisect.base.codec import encode
from trainbisect.values.records.explanation import Explanation

SCHEMA = 1


def explanation_json(explanation: Explanation) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "good": explanation.good.id,
        "bad": explanation.bad.id,
        "workload": explanation.workload,
        "watched": explanation.watched,
        "differences": encode(explanation.differences),
        "bad_inputs": list(explanation.bad_inputs),
        "operators": encode(explanation.operators),
        "notes": list(explanation.notes),
    }

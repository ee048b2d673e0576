"""The JSON that `explain --json` prints. Users script against it: fields may be added, never changed."""

from trainbisect.base.codec import encode
from trainbisect.values.records.explanation import Explanation

SCHEMA = 1


def explanation_json(explanation: Explanation) -> dict[str, object]:
    fields = {name: value for name, value in encode(explanation).items() if name != "flame_graphs"}
    return {"schema": SCHEMA, **fields, "good": explanation.good.id, "bad": explanation.bad.id}

from trainbisect.runner.redacting import learn_secrets
from trainbisect.values.probe_events import ProbeEvents


def test_taking_out_the_secrets_keeps_the_other_events_and_the_place_of_the_runs_copy(tmp_path):
    other = {"kind": "connection"}
    events = ProbeEvents(({"kind": "credentials", "variables": {}}, other), copy="/cache/copy")
    assert learn_secrets(events, tmp_path / "output", ()) == ProbeEvents((other,), copy="/cache/copy")

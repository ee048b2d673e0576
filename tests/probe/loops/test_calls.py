import sys

from trainbisect_probe.loops.calls import Calls


def test_an_error_of_a_listener_is_reported_once_and_never_reaches_the_script(monkeypatch):
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    errors = []
    double = Calls(errors.append).listening(lambda number: 2 * number, lambda args, named: named["absent"], None)
    assert ([double(1), double(2)], errors) == ([2, 4], ["KeyError: 'absent'"])

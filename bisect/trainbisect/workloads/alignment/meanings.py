"""Keeps a name such as `loss` to one of the printed values that it may stand for."""

from dataclasses import replace

from trainbisect.values.measurement import Measurement
from trainbisect.workloads.logs.splits import is_held_out


class FirstMeaning:
    """Otherwise the commit that begins to print "val loss" after "train loss" would be blamed for the gap."""

    def __init__(self) -> None:
        self._meanings: dict[str, str] = {}
        self._beside: dict[str, frozenset[str]] = {}  # the other metrics of the run that gave each its meaning

    def kept(self, run: Measurement) -> Measurement:
        given, metrics, unread = frozenset(run.metrics), dict(run.metrics), dict(run.unread)
        for name in (*run.metrics, *run.unread):
            meant = name
            if run.has(name):
                meant = run.metrics[name].whole_name or name
                self._meanings.setdefault(name, meant)
                self._beside.setdefault(name, given)
            first = self._meanings.get(name, meant)
            if first == meant:
                continue
            if first != name and run.has(first):
                metrics[name] = replace(run.metrics[first], by_name_only=True, whole_name=first)
                unread.pop(name, None)
            elif run.has(name) and not self._is_renamed(name, first, meant):
                del metrics[name]
                unread[name] = f'"{name}" is "{first}" in one run and "{meant}" in another'
        return replace(run, metrics=metrics, unread=unread)

    def _is_renamed(self, name: str, first: str, meant: str) -> bool:
        were_both_printed = meant != name and meant in self._beside[name]
        return not were_both_printed and is_held_out(first) == is_held_out(meant)

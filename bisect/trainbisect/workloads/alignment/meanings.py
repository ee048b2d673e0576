"""Keeps a name such as `loss` to one of the printed values that it may stand for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from trainbisect.values.measurement import Measurement
from trainbisect.workloads.logs.splits import is_held_out

T = TypeVar("T")


class FirstMeaning:
    """Otherwise the commit that begins to print "val loss" after "train loss" would be blamed for the gap."""

    def __init__(self) -> None:
        self._meanings: dict[str, str] = {}
        self._beside: dict[str, frozenset[str]] = {}  # the other metrics of the run that gave each its meaning

    def kept(self, run: Measurement) -> Measurement:
        sources: dict[str, str | None] = {}
        ambiguous, given = dict(run.ambiguous), frozenset(run.metrics)
        for name in (*run.metrics, *run.ambiguous):
            meant = run.meanings.get(name, name)
            if name in given:
                self._meanings.setdefault(name, meant)
                self._beside.setdefault(name, given)
            first = self._meanings.get(name, meant)
            if first == meant:
                continue
            if first != name and first in given:
                sources[name] = first
                ambiguous.pop(name, None)
            elif name in given and not self._is_renamed(name, first, meant):
                sources[name] = None
                ambiguous[name] = f'"{name}" is "{first}" in one run and "{meant}" in another'
        if not sources:
            return run

        def moved(by_name: Mapping[str, T]) -> dict[str, T]:
            taken = {name: by_name[source] for name, source in sources.items() if source and source in by_name}
            return {name: each for name, each in by_name.items() if name not in sources} | taken

        return replace(
            run,
            metrics=moved(run.metrics),
            units=moved(run.units),
            resolution=moved(run.resolution),
            origins=moved(run.origins),
            ambiguous=ambiguous,
        )

    def _is_renamed(self, name: str, first: str, meant: str) -> bool:
        were_both_printed = meant != name and meant in self._beside[name]
        return not were_both_printed and is_held_out(first) == is_held_out(meant)

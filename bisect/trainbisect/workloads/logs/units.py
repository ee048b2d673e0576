"""Reads a printed metric in one unit throughout a search, so that "900 ms" and then "1.2 s" is no improvement."""

from dataclasses import replace

from trainbisect.values.measurement import Measurement

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0, "h": 3600.0}
# KB and MB are left out: scripts use them for powers of 1000 and of 1024 alike.
_BYTES = {"B": 1.0, "KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30, "TiB": 2.0**40}
_UNSURE = ("kB", "KB", "MB", "GB", "TB")


class FirstUnit:
    def __init__(self) -> None:
        self._units: dict[str, str] = {}

    def converted(self, measurement: Measurement) -> Measurement:
        metrics, ambiguous = dict(measurement.metrics), dict(measurement.ambiguous)
        for name, unit in measurement.units.items():
            first = self._units.setdefault(name, unit)
            if unit == first or name not in metrics:
                continue
            if scale := next((each for each in (_SECONDS, _BYTES) if unit in each and first in each), None):
                metrics[name] *= scale[unit] / scale[first]
            elif _is_unit(unit) and _is_unit(first):
                del metrics[name]
                ambiguous[name] = f"{name} is printed in {first} in one run and in {unit} in another"
        return replace(measurement, metrics=metrics, ambiguous=ambiguous)


def _is_unit(word: str) -> bool:
    """Whether the word is a known unit. Any word can follow a number, as in `loss: 2.5 improved`."""
    return word in _SECONDS or word in _BYTES or word in _UNSURE or "/" in word

"""Tells how far uv has come with the large files of an install."""

import re
import time
from collections.abc import Callable

from trainbisect.base.formatting import duration_text, size_text
from trainbisect.values.units import convert

_BEGUN = re.compile(r"Downloading (\S+) \((\d+(?:\.\d+)?)(\w+)\)")
_ENDED = re.compile(r" Download(?:ed|ing) (\S+)")
_SECONDS_BETWEEN_LINES = 10.0


class DownloadProgress:
    def __init__(self, announce: Callable[[str], None]) -> None:
        self._announce = announce
        self._sizes: dict[str, float] = {}
        self._done: set[str] = set()
        self._began = self._last_told = time.monotonic()

    def takes(self, line: str) -> bool:
        """Whether this line of uv's was about a download."""
        if begun := _BEGUN.match(line):
            self._sizes[begun[1]] = convert(float(begun[2]), begun[3], "B") or 0.0
        elif (ended := _ENDED.match(line)) and ended[1] in self._sizes:
            self._done.add(ended[1])
            self._tell()
        else:
            return False
        return True

    def _tell(self) -> None:
        now, done, total = time.monotonic(), sum(map(self._sizes.__getitem__, self._done)), sum(self._sizes.values())
        if now - self._last_told >= _SECONDS_BETWEEN_LINES and 0 < done < total:
            self._last_told = now
            # At most, since the files that are left have been loading all along.
            left = duration_text((now - self._began) * (total - done) / done)
            files = f"{len(self._done)} of {len(self._sizes)} large files"
            self._announce(f"downloaded {files}, {size_text(done)} of {size_text(total)}; at most {left} left")

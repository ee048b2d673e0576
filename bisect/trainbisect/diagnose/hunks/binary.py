"""The two forms of git's binary patches: a file's whole content, and a delta that copies from the file as it is."""

import base64
import re
import string
import zlib
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from itertools import accumulate

_BYTES_A_LINE = 52  # a letter gives each line's length
_LONGEST_INSERT, _LONGEST_COPY = 2**7 - 1, 2**24 - 1  # see gitformat-pack(5)


def literal(data: bytes) -> str:
    return _encoded("literal", data)


def delta(old: bytes, new: bytes, secrets: Collection[bytes]) -> str | None:
    """One that holds none of these secrets. None if `new` has one that cannot be copied from `old`."""
    if not new:
        return literal(new)
    if any(secret in new and secret not in old for secret in secrets):
        return None
    any_secret = re.compile(b"(%s)" % b"|".join([*map(re.escape, sorted(secrets, key=len, reverse=True)), b"(?!)"]))
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, before))]
    steps = [_size(len(old)), _size(len(new))]
    for kind, first, last, new_first, new_last in SequenceMatcher(None, before, after).get_opcodes():
        if kind == "equal":
            steps += _copy(starts[first], starts[last])
            continue
        for part in any_secret.split(b"".join(after[new_first:new_last])):
            steps += _copy(old.index(part), old.index(part) + len(part)) if part in secrets else _insert(part)
    return _encoded("delta", b"".join(steps))


def _size(number: int) -> bytes:
    """Seven bits to a byte, the lowest first. The eighth says that more follow."""
    rest, low = divmod(number, 2**7)
    return bytes([low | 0x80]) + _size(rest) if rest else bytes([low])


def _copy(start: int, stop: int) -> Iterator[bytes]:
    for at in range(start, stop, _LONGEST_COPY):
        yield b"\xff" + at.to_bytes(4, "little") + min(stop - at, _LONGEST_COPY).to_bytes(3, "little")


def _insert(data: bytes) -> Iterator[bytes]:
    return (bytes([len(chunk)]) + chunk for chunk in _chunks(data, _LONGEST_INSERT))


def _encoded(form: str, data: bytes) -> str:
    letters, chunks = string.ascii_uppercase + string.ascii_lowercase, _chunks(zlib.compress(data), _BYTES_A_LINE)
    lines = "".join(f"{letters[len(chunk) - 1]}{base64.b85encode(chunk, pad=True).decode()}\n" for chunk in chunks)
    return f"{form} {len(data)}\n{lines}\n"


def _chunks(data: bytes, size: int) -> Iterator[bytes]:
    return (data[start : start + size] for start in range(0, len(data), size))

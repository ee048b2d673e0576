"""Hunks as text, in the format that `git apply` reads. `patch -p1` reads all of it but binary files."""

import base64
import hashlib
import os
import re
import string
import zlib
from collections.abc import Sequence

from trainbisect.diagnose.hunks.diff import LINK, Content, DiffHunk, LineBlock, grouped_blocks
from trainbisect.values.records.profile import Hunk

_BYTES_A_LINE = 52  # in git's binary patches, where a letter gives each line's length


def reported(hunk: DiffHunk) -> Hunk:
    return Hunk(hunk.path, hunk.line, hunk_text(hunk))


def hunk_text(hunk: DiffHunk) -> str:
    old, new = _lines(hunk.old), _lines(hunk.new)
    if old is None or new is None:
        return "Binary file changed\n" if hunk.old and hunk.new else _file_event(hunk.old, hunk.new)
    if hunk.blocks:
        return _hunk(hunk.blocks, old, new)
    return _file_event(hunk.old, hunk.new) + _hunks(old, new)


def file_patch(path: str, old: Content | None, new: Content | None) -> str:
    if old and new and (old.mode == LINK) != (new.mode == LINK):
        return file_patch(path, old, None) + file_patch(path, None, new)
    source, target = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    mode = f" {old.mode}" if old and new and old.mode == new.mode else ""
    header = f"diff --git {source} {target}\n{_file_event(old, new)}"
    if old and new and old.data == new.data:
        return header
    header += f"index {_blob_name(old)}..{_blob_name(new)}{mode}\n"
    before, after = _lines(old), _lines(new)
    if before is None or after is None:
        return f"{header}GIT binary patch\n{_literal(new)}{_literal(old)}"
    if before == after:  # an empty file comes or goes
        return header
    return (
        f"{header}--- {source if old else '/dev/null'}\n+++ {target if new else '/dev/null'}\n{_hunks(before, after)}"
    )


def _file_event(old: Content | None, new: Content | None) -> str:
    if old and new:
        return "" if old.mode == new.mode else f"old mode {old.mode}\nnew mode {new.mode}\n"
    return f"deleted file mode {old.mode}\n" if old else f"new file mode {new.mode}\n" if new else ""


def _lines(content: Content | None) -> list[str] | None:
    return content.lines if content else []


def _hunks(old: Sequence[str], new: Sequence[str]) -> str:
    return "".join(_hunk(blocks, old, new) for blocks in grouped_blocks(old, new))


def _hunk(blocks: Sequence[LineBlock], old: Sequence[str], new: Sequence[str]) -> str:
    first, last = blocks[0], blocks[-1]
    lines = [f"@@ -{_span(first.old.start, last.old.stop)} +{_span(first.new.start, last.new.stop)} @@\n"]
    for block in blocks:
        lines += [("-" if block.changed else " ") + old[at] for at in block.old]
        lines += ["+" + new[at] for at in block.new if block.changed]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _span(start: int, stop: int) -> str:
    return f"{start + (stop > start)},{stop - start}"


def _quoted(path: str) -> str:
    if re.fullmatch(r"[\w./+@=,-]+", path, re.ASCII):
        return path
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'


def _blob_name(content: Content | None) -> str:
    if content is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%s" % (len(content.data), content.data), usedforsecurity=False).hexdigest()


def _literal(content: Content | None) -> str:
    data = content.data if content else b""
    packed = zlib.compress(data)
    chunks = (packed[start : start + _BYTES_A_LINE] for start in range(0, len(packed), _BYTES_A_LINE))
    letters = string.ascii_uppercase + string.ascii_lowercase
    lines = "".join(f"{letters[len(chunk) - 1]}{base64.b85encode(chunk, pad=True).decode()}\n" for chunk in chunks)
    return f"literal {len(data)}\n{lines}\n"

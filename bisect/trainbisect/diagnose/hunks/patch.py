"""Hunks as text, in the format that `git apply` reads. `patch -p1` reads all of it but binary patches."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.base.redaction import patch_has_secrets, redact_source, secrets_in_source
from trainbisect.base.redaction.known import learn_from
from trainbisect.diagnose.hunks.binary import delta, literal
from trainbisect.diagnose.hunks.diff import CONTEXT, LINK, Content, DiffHunk, LineBlock, grouped_blocks
from trainbisect.values.records.profile import Hunk


def reported(hunk: DiffHunk) -> Hunk:
    """Secrets are looked for in the whole file, since what gives one away may lie outside the hunk."""

    def hidden(content: Content | None) -> Content | None:
        if content is None or content.lines is None:
            return content
        return replace(content, data=redact_source(_text(content), path=hunk.path).encode())

    for content in (hunk.old, hunk.new):
        learn_from(_text(content))
    return Hunk(hunk.path, hunk.line, hunk_text(replace(hunk, old=hidden(hunk.old), new=hidden(hunk.new))))


def hunk_text(hunk: DiffHunk) -> str:
    old, new = _lines(hunk.old), _lines(hunk.new)
    if old is None or new is None:
        return "Binary file changed\n" if hunk.old and hunk.new else _file_event(hunk.old, hunk.new)
    if hunk.blocks:
        return _hunk(hunk.blocks, old, new)
    return _file_event(hunk.old, hunk.new) + _hunks(old, new)


def file_patch(path: str, old: Content | None, new: Content | None) -> str:
    """It holds none of the file's secrets, unless it has to put one back."""
    if old and new and (old.mode == LINK) != (new.mode == LINK):
        return file_patch(path, old, None) + file_patch(path, None, new)
    source, target = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    mode = f" {old.mode}" if old and new and old.mode == new.mode else ""
    header = f"diff --git {source} {target}\n{_file_event(old, new)}"
    if old and new and old.data == new.data:
        return header
    header += f"index {_blob_name(old)}..{_blob_name(new)}{mode}\n"
    before, after = _lines(old), _lines(new)
    if before == after == []:  # an empty file comes or goes
        return header
    if before is None or after is None:
        forms = [f"{header}GIT binary patch\n{literal(_data(new))}{literal(_data(old))}"]
    else:
        names = f"--- {source if old else '/dev/null'}\n+++ {target if new else '/dev/null'}\n"
        forms = [header + names + _hunks(before, after, context) for context in (CONTEXT, 1)]
    secrets = secrets_in_source(_text(old), path) | secrets_in_source(_text(new), path)
    is_readable = before is not None and after is not None
    for form in forms:
        if not (patch_has_secrets(form) or any(each in form or not is_readable for each in secrets)):
            return form
    # git refuses a hunk that has no line after it, but a delta needs no context, and does not repeat what it removes.
    without_context = delta(_data(old), _data(new), [each.encode(errors="surrogateescape") for each in secrets])
    return f"{header}GIT binary patch\n{without_context}" if without_context else forms[0]


def _data(content: Content | None) -> bytes:
    return content.data if content else b""


def _text(content: Content | None) -> str:
    """Empty for a binary file."""
    return "" if b"\0" in _data(content) else _data(content).decode(errors="surrogateescape")


def _file_event(old: Content | None, new: Content | None) -> str:
    if old and new:
        return "" if old.mode == new.mode else f"old mode {old.mode}\nnew mode {new.mode}\n"
    return f"deleted file mode {old.mode}\n" if old else f"new file mode {new.mode}\n" if new else ""


def _lines(content: Content | None) -> list[str] | None:
    return content.lines if content else []


def _hunks(old: Sequence[str], new: Sequence[str], context: int = CONTEXT) -> str:
    return "".join(_hunk(blocks, old, new) for blocks in grouped_blocks(old, new, context))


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

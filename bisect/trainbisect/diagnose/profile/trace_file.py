"""Reads a file in Chrome's trace format, which both torch.profiler and py-spy write."""

import gzip
import json
import zlib
from pathlib import Path

import msgspec

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import size_text

MOST_BYTES = 2**30
HOW_TO_RECORD = "record a few steps with torch.profiler.profile(with_stack=True), and call export_chrome_trace(FILE)"


class TraceArguments(msgspec.Struct, gc=False):
    correlation: int | None = None  # shared by a kernel and the call that launched it
    filename: str = ""
    line: int = 0


class TraceEvent(msgspec.Struct, gc=False):
    ph: str = ""  # its kind: X for a span, B and E for the two ends of one, s and f for the two ends of an arrow
    cat: str = ""
    name: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = 0.0  # in microseconds
    dur: float = 0.0
    id: int | str = 0
    args: TraceArguments | None = None


class _Trace(msgspec.Struct):
    events: list[TraceEvent] = msgspec.field(name="traceEvents")


def read_trace(path: Path) -> list[TraceEvent]:
    try:
        with path.open("rb") as file:
            opened = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            data = opened.read(MOST_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise _cut_short(path, error) from None
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}", next_step="--traces GOOD.json BAD.json") from None
    if len(data) > MOST_BYTES:
        raise SetupError(f"{path} holds over {size_text(MOST_BYTES)}", next_step="record two or three steps only")
    try:
        # A kernel's name need not be valid UTF-8.
        text = data.decode(json.detect_encoding(data), errors="replace")
        del data
        trace: _Trace | list[TraceEvent] = msgspec.json.decode(text, type=_Trace | list[TraceEvent], strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        if "truncated" in str(error):
            raise _cut_short(path, error) from None
        raise SetupError(f"{path} is not a trace of torch.profiler", str(error), next_step=HOW_TO_RECORD) from None
    return trace if isinstance(trace, list) else trace.events


def _cut_short(path: Path, error: Exception) -> SetupError:
    advice = "copy or record it again; a profiler that is killed leaves half a file"
    return SetupError(f"{path} is cut short or damaged", str(error), next_step=advice)

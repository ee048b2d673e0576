"""Reads why a run failed, and whether that says anything about the revision."""

import errno
import os
import re
import signal
from dataclasses import replace

from trainbisect.base.text import without_colours
from trainbisect.runner.process import MOST_OUTPUT_BYTES, ProcessExit
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.revision import Source

_LIBRARY_FOLDERS = ("site-packages", "dist-packages", "overlays")  # the last holds what is laid over a user's Python
_RANK = re.compile(r"^\[\w+\d+\]: ?", re.MULTILINE)
_ERROR = re.compile(r"^(?:[\w.]+\.)?(\w*(?:Error|Exception|Exit|Interrupt))(?:: ?(.*)|$)", re.MULTILINE)
_FRAME = re.compile(r'^\s*File "([^"]+)", line (\d+)(?:, in (.+))?', re.MULTILINE)
# A launcher's own error only says that a rank had one.
_RELAYS = re.compile(r"(?:ChildFailed|CalledProcess)Error|(?:Signal|ProcessRaised|ProcessExited)Exception")
# How torchrun, accelerate and torch's spawn tell of the rank that failed first. They themselves always exit with 1.
_RANK_CODE = re.compile(
    r"^Root Cause \(first observed failure\):(?:\n.*){1,6}?\n\s*exitcode\s*: (?P<code>-?\d+)"
    r"|^\S*CalledProcessError: .* died with <Signals\.(?P<died>\w+)"
    r"|^\S*ProcessExitedException: process \d+ terminated with signal (?P<ended>\w+)",
    re.MULTILINE,
)
_MISSING_MODULE = re.compile(r"No module named '?([\w.]+)")
_MISSING_NAME = re.compile(r"cannot import name '\w+' from (?:partially initialized module )?'([\w.]+)'")
_REFUSED = re.compile(
    r"is required for a normal functioning|No package metadata was found|distribution was not found"
    r"|requires the \S+ library|requires `?accelerate|cannot open shared object file|undefined symbol"
)
_MACHINE_TROUBLE = re.compile("|".join(re.escape(os.strerror(code)) for code in (errno.ENOSPC, errno.EDQUOT)))
_NO_MEMORY = re.compile(r"(?i)out of memory|can't allocate memory|Unable to allocate [\d.]+ \w+B|^MemoryError")
_SIZE = r"\d+(?:\.\d+)? ?(?:[KMGT]i?B|bytes)\b"
_DETAIL_LINES = 12
# Whatever its figures, and whichever class this version of the library raises.
OUT_OF_MEMORY = "out of memory"


def failure_of(ended: ProcessExit, output_tail: str, source: Source, timeout: float | None) -> Failure | None:
    if ended.code == 0 and not ended.flooded:
        return None
    text = _plain(output_tail)
    if ended.timed_out:
        return Failure(FailureKind.TIMEOUT, timeout_signature(timeout), _last_lines(text))
    if ended.flooded:
        return Failure(FailureKind.KILLED, f"printed more than {MOST_OUTPUT_BYTES // 2**30} GiB", _last_lines(text))
    errors = _errors_in(text)
    code = _code_of_rank(text) or ended.code
    # The launcher ends the other ranks, and one that has raised an error often aborts on its way out.
    if code == -signal.SIGTERM or (errors and code == -signal.SIGABRT):
        code = ended.code
    if stopped_by := _signal_of(code):
        cause = "killed, most likely for lack of memory" if stopped_by == "SIGKILL" else f"crashed with {stopped_by}"
        return Failure(FailureKind.KILLED, cause, _last_lines(text), dependency_involved=stopped_by != "SIGKILL")
    if not errors:
        return Failure(FailureKind.CRASH, f"exit status {code}", _last_lines(text))
    return _raised(errors[-1], text, source)


def frames_of_error(output_tail: str) -> list[tuple[str, str, int]]:
    """The file, function and line of each frame of the error that `failure_of` names, the outermost first."""
    text = _plain(output_tail)
    return [frame for error in _errors_in(text)[-1:] for frame in _frames(error, text)]


def _plain(output: str) -> str:
    return _RANK.sub("", without_colours(output)).replace("\r\n", "\n").replace("\r", "\n")


def _errors_in(text: str) -> list[re.Match[str]]:
    return [error for error in _ERROR.finditer(text) if not _RELAYS.fullmatch(error[1])]


def _frames(error: re.Match[str], text: str) -> list[tuple[str, str, int]]:
    own_traceback = text[: error.start()].rpartition("Traceback (most recent call last)")[2]  # not a launcher's
    return [(file, function, int(line)) for file, line, function in _FRAME.findall(own_traceback)]


def lacked_resources(failure: Failure) -> bool:
    return failure.kind in (FailureKind.TIMEOUT, FailureKind.KILLED) or "memory" in failure.signature.lower()


def timeout_signature(timeout: float | None) -> str:
    return f"still running after {timeout or 0:g} s"


def _raised(error: re.Match[str], text: str, source: Source) -> Failure:
    packages = [*source.packages, *source.dropped]
    # transformers' lazy imports put the real cause on the line after their own message.
    message = " ".join(text[error.start() :].split("\n", 3)[:3])
    detail = _last_lines(text[: error.end()] + "\n".join(text[error.end() :].split("\n", 3)[:3]))
    signature = f"{error[1]}: {_without_particulars(error[2] or '')}".rstrip(": ")
    printed = f"{error[1]}: {error[2] or ''}".rstrip(": ")[:300]
    if _MACHINE_TROUBLE.search(message):
        return Failure(FailureKind.SETUP, "the disk is full", detail)
    if _NO_MEMORY.search(printed):
        signature = OUT_OF_MEMORY
    if (missing := _MISSING_MODULE.search(message)) and (top := missing[1].partition(".")[0]) not in packages:
        if top in source.not_yet:  # no dependency would help
            advice = "copy that module out of the repository under another name, or start the range where it exists"
            return replace(Failure.unavailable(f"the project has no module {top} yet", advice), detail=detail)
        # Another version may have a missing submodule; no version helps where nothing declares the package.
        return Failure(
            FailureKind.SETUP, f"no module named {missing[1]}", detail, dependency_involved="." in missing[1]
        )
    missing_name = _MISSING_NAME.search(message)
    if _REFUSED.search(message) or (missing_name and missing_name[1].partition(".")[0] not in packages):
        return Failure(FailureKind.SETUP, signature, detail, dependency_involved=True, message=printed)
    files = [file for file, _, _ in _frames(error, text)]
    # An error in the user's own file, or of syntax, is the same in every environment.
    in_library = any({*_LIBRARY_FOLDERS, *packages} & set(file.split(os.sep)) for file in files)
    involved = in_library and error[1] not in ("SyntaxError", "IndentationError", "NameError")
    return Failure(FailureKind.CRASH, signature, detail, dependency_involved=involved, message=printed)


def _code_of_rank(text: str) -> int | None:
    told = _RANK_CODE.search(text)
    if told is None:
        return None
    return int(told["code"]) if told["code"] else -signal.Signals.__members__.get(told["died"] or told["ended"], 0)


def _signal_of(code: int) -> str | None:
    # A shell script passes a signal on as 128 plus its number.
    number = -code if code < 0 else code - 128
    fatal = (signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
    return signal.Signals(number).name if number in fatal or (code < 0 and number in set(signal.Signals)) else None


def _without_particulars(message: str) -> str:
    """Blank out paths, addresses and sizes, which differ between two runs that fail in the same way."""
    message = re.sub(r"(?<![\w.])/[^\s'\"),]+", "PATH", message)
    return re.sub(rf"\b0x[0-9a-f]+\b|\b{_SIZE}|\b\d+(?:\.\d+)?\b", "N", message)[:200].strip()


def _last_lines(text: str) -> str:
    lines = [line.rstrip()[:300] for line in text.splitlines() if line.strip()]
    return "\n".join(lines[-_DETAIL_LINES:])

"""Takes the secrets out of what a run gave, before any of it reaches the journal or the terminal."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trainbisect.base.redaction import MASK, redact
from trainbisect.base.redaction.known import learn_from, learn_variables
from trainbisect.base.redaction.names import KEYWORD, is_generated, looks_random
from trainbisect.base.text import read_text
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Failure
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.records.redacted import redacted
from trainbisect.values.workload import Watchers

_SMALLEST_PIN = 1000  # four digits
CREDENTIALS_WATCHER: Watchers = {"credentials": {"keyword": KEYWORD.pattern}}
# Arguments are printed first, and errors last. A larger file than this is data.
_MOST_BYTES = 2**17
_MOST_FILES = 50  # more than that are a data set
_DOTENV = re.compile(r"\.env(?:rc|[.-].*)?|.*\.env")
_SETTINGS = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".conf")
_VARIABLE = re.compile(r"""(?m)^[ \t]*(?:export +)?([\w.]+) *= *(?:"([^"]*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?\s*?$)""")


def learn_secrets(events: ProbeEvents, output: Path, folders: Sequence[Path]) -> ProbeEvents:
    """Call this before anything of a run is read. Returns the events without those that hold secrets.

    `output` is all that the run printed, and `folders` are where it may have found a .env file.
    """
    for entry in events.of_kind("credentials"):
        learn_variables(entry["variables"])
    # A shell or compiled code reads these unseen, and dotenv_values puts nothing in the environment.
    unseen = [file for folder in folders for file in (folder / ".env", folder / ".env.local")]
    opened = {Path(entry["path"]) for entry in events.of_kind("file") if entry["use"] == "read"}
    read = filter(_may_hold_secrets, opened)
    for file in [*unseen, *sorted(read, key=lambda file: (file.suffix == ".json", file))[:_MOST_FILES]]:
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= _MOST_BYTES:
                _learn_from_file(file)
    with suppress(OSError), output.open("rb") as log:
        learn_from(log.read(_MOST_BYTES).decode(errors="replace"))
        log.seek(max(log.tell(), os.fstat(log.fileno()).st_size - _MOST_BYTES))
        learn_from(log.read(_MOST_BYTES).decode(errors="replace"))
    return replace(events, entries=tuple(entry for entry in events.entries if entry["kind"] != "credentials"))


def _may_hold_secrets(file: Path) -> bool:
    return bool(_DOTENV.fullmatch(file.name) or KEYWORD.search(file.name)) or file.suffix in _SETTINGS


def _learn_from_file(file: Path) -> None:
    text = read_text(file)
    learn_from(text)
    if _DOTENV.fullmatch(file.name):
        for name, *spellings in _VARIABLE.findall(text):
            learn_variables({name: "".join(spellings)})
    elif KEYWORD.search(file.name) and len(text.split()) == 1 and is_generated(text) and file.suffix not in _SETTINGS:
        learn_variables({"password": text.strip()})  # a file such as wandb.key holds nothing else


def failure_without_secrets(read: Callable[[str], Failure | None], output: str, argv: Sequence[str]) -> Failure | None:
    """Reading cuts lines short and blanks out numbers, which would disguise a secret, so the words come from a second
    reading. What kind of failure it is comes from the first: a password may also be the name of a missing module.
    """
    failure = read(output)
    if failure is None:
        return None
    if (hidden := redact(output, argv)) != output:
        shown = read(hidden) or failure
        words = shown if shown.kind is failure.kind else failure
        failure = replace(failure, signature=words.signature, message=words.message, detail=shown.detail)
        failure = redacted(failure, argv)
    # One run may print a key before another has taught it. The two must still count as failing in the same way.
    unkeyed = read(_without_keys(hidden))
    if unkeyed and unkeyed.kind is failure.kind and failure.message:
        return replace(failure, signature=redact(unkeyed.signature, argv))
    return failure


def _without_keys(text: str) -> str:
    def alike(word: re.Match[str]) -> str:
        is_address = word[0].startswith("0x")  # which a signature blanks out in its own way
        return MASK if MASK in word[0] or (is_generated(word[0]) and not is_address) else word[0]

    return re.sub(r"[\w*-]{4,}", alike, text)


def without_secrets(measurement: Measurement, argv: Sequence[str], wanted: Collection[str]) -> Measurement:
    """A script that prints its options, such as `db_password = 123456`, seems to print a metric."""
    kept = {
        name: each
        for name, each in measurement.metrics.items()
        if name in wanted or not _is_secret(name, each.value, argv)
    }
    secret = measurement.metrics.keys() - kept.keys()
    kept = {name: replace(each, whole_name="") if each.whole_name in secret else each for name, each in kept.items()}
    return redacted(replace(measurement, metrics=kept), argv)


def _is_secret(name: str, value: float, argv: Sequence[str]) -> bool:
    """Narrower than for text, since a real metric that was dropped, such as secret_loss, would go unjudged."""
    if looks_random(name) and MASK in redact(name, argv):
        return True
    return value >= _SMALLEST_PIN and value % 1 == 0 and redact(f"{name}={value:.0f}", argv).endswith(MASK)

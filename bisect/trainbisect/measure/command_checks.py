"""Refuses, before anything is installed or run, what can be seen to be wrong with a user's command."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from trainbisect.errors import SetupError
from trainbisect.redaction import redact
from trainbisect_probe.refusals import (
    Refusal,
    launcher_refusal,
    option_values,
    output_folders,
    output_refusal,
    several_machines,
)

_SHELL = re.compile(r"(?:ba|z|da|k)?sh")
_SHELL_SCRIPT = re.compile(r"#!.*\b(?:ba|z|da|k)?sh\b")
_MACHINES = re.compile(r"""^[\s{]*["']?num_machines["']?\s*:\s*["']?(\d+)""", re.MULTILINE)
_DECIDED_LATER = re.compile(r"[$`]")


def check_command(argv: Sequence[str], folder: Path, allow_output_dir: bool) -> None:
    """What a shell works out as it goes is left to the probe, which sees the result."""
    for place, words in _commands(argv, folder):
        if refusal := launcher_refusal(words) or _configured_machines(words, folder):
            raise refused(refusal)
        for output in () if allow_output_dir else output_folders(words):
            # Only the command's own words have their placeholders filled in.
            if not (_DECIDED_LATER.search(output) or ("{tmp}" in output and not place)):
                raise refused(output_refusal(f"--output_dir {output}{place}"))


def refused(refusal: Refusal) -> SetupError:
    return SetupError(redact(refusal.cause), refusal.detail, next_step=refusal.next_step)


def start_of(path: Path) -> str:
    try:
        with path.open(errors="replace") as file:
            return file.read(2**17)  # longer than a script; the file may be a data set
    except (OSError, ValueError):
        return ""


def _commands(argv: Sequence[str], folder: Path) -> Iterator[tuple[str, Sequence[str]]]:
    """The command itself and those of the shell code that it names, each with where it was written."""
    given: list[Sequence[str]] = [argv]
    if any(_SHELL.fullmatch(os.path.basename(word)) for word in argv):
        given += [words for text in argv if len(text.split()) > 1 for words in _shell_commands(text)]
    yield from (("", words) for words in given)
    for name in dict.fromkeys(word for words in given for word in words):
        text = start_of(folder / name) if os.path.isfile(folder / name) else ""
        if name.endswith((".sh", ".bash")) or _SHELL_SCRIPT.match(text):
            yield from ((f", in {name}", words) for words in _shell_commands(text))


def _shell_commands(text: str) -> Iterator[list[str]]:
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:  # a quotation that goes on in the next line
            continue
        commands = groupby(words, key=lambda word: bool(re.fullmatch(r"[;&|]+", word)))
        yield from (list(command) for is_separator, command in commands if not is_separator)


def _configured_machines(words: Sequence[str], folder: Path) -> Refusal | None:
    """accelerate takes from a file whatever its arguments leave out."""
    launches = "accelerate" in map(os.path.basename, words) and "launch" in words
    if not launches or any(option_values(words, ["--num_machines"])):
        return None
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    default = os.path.expanduser(Path(home, "accelerate", "default_config.yaml"))
    name = next((value for _, value in option_values(words, ["--config_file"])), default)
    machines = _MACHINES.search(start_of(folder / name))
    return several_machines(f"num_machines is {machines[1]} in {name}") if machines and int(machines[1]) > 1 else None

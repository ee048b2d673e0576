"""Refuses, before anything is installed or run, what can be seen to be wrong with a user's command."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.workloads.command.shell import assignments_in, beginnings, commands_in, is_shell, script_text, start_of
from trainbisect_probe.guards import refusals

_MACHINES = re.compile(r"""^[\s{]*["']?num_machines["']?\s*:\s*["']?(\d+)""", re.MULTILINE)


def check_command(argv: Sequence[str], folder: Path, allow_output_dir: bool) -> None:
    """Words that a shell only works out as it runs are checked later, by the probe."""
    # Only the command's own words have their placeholders filled in.
    commands = list(_commands([word.replace("{tmp}", "$TRAINBISECT_TMP") for word in argv], folder))
    assignments = assignments_in(words for _, words in commands)
    for place, words in commands:
        refusal = refusals.launcher_refusal(words) or _configured_machines(words, folder)
        for output in () if allow_output_dir else refusals.output_folders(words):
            # A script may clear that folder before it starts Python, so the probe would come too late.
            if not refusal and all(folders := beginnings(output, assignments)):
                refusal = refusals.output_refusal(f"--output_dir {folders[0]}{place}")
        if refusal:
            raise SetupError(refusal.cause, refusal.detail, next_step=refusal.next_step)


def _commands(argv: Sequence[str], folder: Path) -> Iterator[tuple[str, Sequence[str]]]:
    """The command itself and those of the shell code that it names, each with where it was written."""
    given: list[Sequence[str]] = [argv]
    if any(map(is_shell, argv)):
        given += [words for text in argv if len(text.split()) > 1 for words in commands_in(text)]
    yield from (("", words) for words in given)
    for name in dict.fromkeys(word for words in given for word in words):
        yield from ((f", in {name}", words) for words in commands_in(script_text(folder / name)))


def _configured_machines(words: Sequence[str], folder: Path) -> refusals.Refusal | None:
    """Refuse several machines in accelerate's configuration file, which supplies what its arguments leave out."""
    launches = "accelerate" in map(os.path.basename, words) and "launch" in words
    if not launches or any(refusals.option_values(words, ["--num_machines"])):
        return None
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    default = os.path.expanduser(Path(home, "accelerate", "default_config.yaml"))
    name = next((value for _, value in refusals.option_values(words, ["--config_file"])), default)
    machines = _MACHINES.search(start_of(folder / name))
    return (
        refusals.several_machines(f"num_machines is {machines[1]} in {name}")
        if machines and int(machines[1]) > 1
        else None
    )

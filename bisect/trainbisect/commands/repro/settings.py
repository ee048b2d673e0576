"""What a reproduction takes from the user's environment variables, and how it keeps their command's secrets out."""

import re
from collections.abc import Callable, Iterable, Sequence

from trainbisect.base.redaction import MASK, redact
from trainbisect.runner.variables import variables_that_matter
from trainbisect.values.records.reproduction import LeftOut

# Libraries read these, so the user's own files need not name them.
_OF_LIBRARIES = re.compile(
    r"(?:TORCH\w*|PYTORCH|XLA|PJRT|ACCELERATE|TOKENIZERS|CUBLAS|CUDNN)_\w+|\w+_NUM_THREADS|PYTHONHASHSEED"
)
_OF_THE_MACHINE = re.compile(
    r"PATH|HOME|USER(?:NAME)?|LOGNAME|HOST|SHELL|LANG|LC_\w+|PYTHON\w+|CUDA_VISIBLE_DEVICES|MASTER_\w+"
)
_OF_THE_TOOL = {"TRAINBISECT_TMP": "{tmp}", "TRAINBISECT_SOURCE": "{source}"}


def variables_to_set(texts: Iterable[str], moved: Callable[[str], str | None]) -> tuple[dict[str, str], list[LeftOut]]:
    """Those that are set here and that these texts name, or that libraries read. And those that can only be named.

    `moved` gives the new place of a path, if the reproduction has files from there.
    """
    named = {name for text in texts for name in re.findall(r"""(?:\$\{?|["'])([A-Z][A-Z\d_]+)\b""", text)}
    kept, left_out = {name: value for name, value in _OF_THE_TOOL.items() if name in named}, []
    for name, value in sorted(variables_that_matter().items()):
        if not (_OF_LIBRARIES.fullmatch(name) or (name in named and not _OF_THE_MACHINE.fullmatch(name))):
            continue
        if redact(f"{name}={value}") != f"{name}={value}":
            left_out.append(LeftOut(f"${name}", "this variable may hold a secret"))
        elif name in named and value.startswith("/") and (place := moved(value)):
            kept[name] = place
        elif re.search(r"(?<![\w.-])/|://", value):
            left_out += [LeftOut(f"${name}", "this variable holds a path or an address")] if name in named else []
        else:
            kept[name] = value
    return kept, left_out


def secrets_apart(command: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The command with {SECRET_1} and so on in place of its secrets, and the value of each."""
    words: list[str] = []
    secrets: dict[str, str] = {}
    for word, hidden in zip(command, redact("\0".join(["", *command]), command).split("\0")[1:], strict=True):
        first, *others = hidden.split(MASK) if hidden != word else [word]
        values = re.fullmatch("(?s)" + "(.*?)".join(map(re.escape, [first, *others])), word)
        for number, rest in enumerate(others, 1):
            name = f"SECRET_{len(secrets) + 1}"
            secrets[name] = values[number] if values else ""
            first += f"{{{name}}}{rest}"
        words.append(first)
    return words, secrets

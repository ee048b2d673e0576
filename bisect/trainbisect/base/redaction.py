"""Keeps credentials out of everything that is stored or shown."""

import os
import re

_IN_URL = re.compile(r"(?<=://)[^/\s]+@")
_SECRET_NAME = r"(?:token|secret|password|passwd|credentials?|api[_-]?key|access[_-]?key)"
_IN_ARGUMENT = re.compile(r"(--(?:(?:hub|hf|auth|access|api)[_-])?(?:token|password|secret|api[_-]?key)[= ])(?!-)\S+")
_IN_QUERY = re.compile(rf"([?&][\w-]*(?:{_SECRET_NAME}|signature|sig|key)=)[^&\s'\")]+", re.IGNORECASE)
# Shorter values, such as "true", would blank out ordinary words.
_SHORTEST_SECRET = 8


def redact(text: str) -> str:
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and re.search(rf"(?:{_SECRET_NAME})(?:_|$)|_KEY$", name, re.IGNORECASE):
            text = text.replace(value, "***")
    return _IN_ARGUMENT.sub(r"\1***", _IN_QUERY.sub(r"\1***", _IN_URL.sub("", text)))

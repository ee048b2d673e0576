"""Keeps credentials out of everything that is stored or shown."""

import os
import re

# People paste passwords that hold an unescaped "@" or "/", and leave out the scheme.
_USER_INFO = re.compile(r"(?i)((?:ssh)?://)([^/\s]*|[^/\s:@\[]+:(?!\d+/)[^\s@]*)@")
_BARE_USER_INFO = re.compile(r"^[^/\s:@]+:[^/\s]+@(?=[\w.-]+[:/])")
_SECRET_NAME = r"(?:token|secret|password|passwd|credentials?|api[_-]?key|access[_-]?key)"
_IN_ARGUMENT = re.compile(r"(--(?:(?:hub|hf|auth|access|api)[_-])?(?:token|password|secret|api[_-]?key)[= ])(?!-)\S+")
_IN_QUERY = re.compile(rf"([?&][\w-]*(?:{_SECRET_NAME}|signature|sig|key)=)[^&\s'\")]+", re.IGNORECASE)
# Shorter values, such as "true", would blank out ordinary words.
_SHORTEST_SECRET = 8


def redact(text: str) -> str:
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and re.search(rf"(?:{_SECRET_NAME})(?:_|$)|_KEY$", name, re.IGNORECASE):
            text = text.replace(value, "***")
    return _IN_ARGUMENT.sub(r"\1***", _IN_QUERY.sub(r"\1***", _without_user_info(text)))


def has_credentials(text: str) -> bool:
    return redact(text) != text


def without_credentials(url: str) -> str:
    """An address that can name a repository or an index: it has no secrets, and no stars in their place."""
    return _IN_QUERY.sub("", _without_user_info(url))


def _without_user_info(text: str) -> str:
    def drop(match: re.Match[str]) -> str:
        scheme, user_info = match.groups()
        # An SSH user is no secret, and the address needs it.
        return f"{scheme}{user_info.partition(':')[0]}@" if scheme.lower() == "ssh://" else scheme

    return _BARE_USER_INFO.sub("", _USER_INFO.sub(drop, text))

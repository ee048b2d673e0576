"""Finds the credentials in an address.

People paste passwords with an unescaped "@" or "/", and leave out the scheme.
"""

import re
from collections.abc import Iterator

IN_QUERY = re.compile(
    r"(?i)([?&][\w-]*(?:token|secret|password|passwd|credentials?|signature|sig|key)=)([^&\s\0'\")]+)"
)
_AFTER_SCHEME = re.compile(r"(?i)(ssh)?://((?:(?!://)[^\s\0\"])*)")
_CLEARLY_A_HOST = re.compile(r"(?i)(?:(?:[\w-]+\.)+[a-z]{2,}|\d+(?:\.\d+){3}|localhost|[\w-]+:\d+)(?![\w.@-])")
_PORT = re.compile(r"[^:]+:\d{1,5}")
# "image:tag@sha256:..." names a container, and "host:owner/name@branch/x" a repository. "q[:,0]@k/2" is arithmetic.
_WITHOUT_SCHEME = re.compile(
    r"(?<![^\s\0='\"])[^/\s\0:@='\"\[]+:(?:[^/\s\0]{1,256}@(?!sha\d+:)(?=[\w.-]{1,256}(?:/|:(?!//)))"
    r"|(?!/)[^\s\0@]{1,256}@(?=[\w.-]{1,256}\.[a-z]{2,20}[:/]))"
)


def user_infos(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each stretch to drop starts and ends, and the "USER:PASSWORD" that it is part of."""
    if "@" not in text:
        return
    for address in _AFTER_SCHEME.finditer(text):
        user_info, start = _user_info(address[2]), address.start(2)
        if user_info is None:
            continue
        if not address[1]:
            yield start, start + len(user_info) + 1, user_info
        elif ":" in user_info:  # an SSH user is no secret, and the address needs it
            yield start + user_info.index(":"), start + len(user_info), user_info
    for bare in _WITHOUT_SCHEME.finditer(text):
        yield bare.start(), bare.end(), bare[0][:-1]


def _user_info(address: str) -> str | None:
    authority = address.partition("/")[0]
    ats = [at.start() for at in re.finditer("@", address)]
    before_host = next((at for at in ats if at > len(authority) and _CLEARLY_A_HOST.match(address, at + 1)), None)
    if "@" in authority:
        end = authority.rindex("@")
        if before_host and ":" in authority and not _CLEARLY_A_HOST.match(authority, end + 1):
            end = before_host
        return address[:end]
    if not ats or ":" not in authority or authority.startswith("["):
        return None
    if not _PORT.fullmatch(authority):
        return address[: before_host or ats[0]]
    # Either a port and a path, or a password that starts with digits and a slash.
    if not _CLEARLY_A_HOST.fullmatch(authority.partition(":")[0]) and re.match(r"[\w-]+/", address[ats[0] + 1 :]):
        before_host = before_host or ats[0]
    is_password = before_host and not re.search(r"\?.*=|\.git$|/$", address[:before_host][-256:])
    return address[:before_host] if is_password else None

"""One file of all the authorities that the user trusts, since pip, uv and requests each look in other places."""

import os
import re
import ssl
from functools import cache
from pathlib import Path

import certifi

from trainbisect.base.atomic import write_file
from trainbisect.base.digest import digest

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


def trusted_bundle(authorities: tuple[str, ...], folder: Path) -> Path:
    """The public authorities and the system's are in it too: a private one seldom signs for every index."""
    text = _joined(authorities)
    path = folder / "certificates" / f"{digest(text)}.pem"
    if not path.exists():
        write_file(path, text)
    return path


@cache
def _joined(authorities: tuple[str, ...]) -> str:
    system = ssl.get_default_verify_paths().openssl_cafile
    places = [Path(each) for given in (*authorities, system, certifi.where()) for each in given.split(os.pathsep)]
    files = (file for place in places for file in (place.iterdir() if os.path.isdir(place) else [place]))
    readable = {file.resolve() for file in files if os.path.isfile(file) and os.access(file, os.R_OK)}
    found = {each for file in readable for each in _CERTIFICATE.findall(file.read_text("ascii", "ignore"))}
    return "".join(f"{each}\n" for each in sorted(found))

"""Takes the uv program out of its wheel, with the standard library alone: a fresh machine may have no pip."""

import hashlib
import html
import io
import os
import platform
import re
import sys
import zipfile
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen


def fetch(target: Path) -> None:
    settings = map(os.environ.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"))
    page = next(filter(None, settings), "https://pypi.org/simple").rstrip("/") + "/uv/"
    system = "macosx" if sys.platform == "darwin" else "manylinux"
    pattern = rf'href="([^"]*uv-([\d.]+)-py3-none-{system}[^"]*_{platform.machine()}[^"]*\.whl)#sha256=(\w+)"'
    with urlopen(page, timeout=120) as response:
        wheels = re.findall(pattern, response.read().decode())
    if not wheels:
        raise ValueError(f"the index has no uv for {sys.platform} on {platform.machine()}")
    link, _, sha256 = max(wheels, key=lambda wheel: [int(part) for part in wheel[1].split(".")])
    with urlopen(urljoin(page, html.unescape(link)), timeout=120) as response:
        content = response.read()
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ValueError("the download does not match the index's hash")
    with zipfile.ZipFile(io.BytesIO(content)) as wheel:
        target.write_bytes(wheel.read(next(name for name in wheel.namelist() if name.endswith("/scripts/uv"))))
    target.chmod(0o755)


if __name__ == "__main__":
    try:
        fetch(Path(sys.argv[1]))
    except (OSError, ValueError) as error:
        print(f"error: uv cannot be downloaded: {error}", file=sys.stderr)
        print("  try: check the network, or set PIP_INDEX_URL to a mirror", file=sys.stderr)
        sys.exit(2)

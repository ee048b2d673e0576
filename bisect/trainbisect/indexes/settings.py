"""The index settings of pip and uv, worked out once for our own client and for the uv that we run."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, urlsplit

from packaging.utils import canonicalize_name

from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import without_credentials
from trainbisect.indexes.configured import Configured
from trainbisect.indexes.pip_config import pip_config
from trainbisect.indexes.uv_config import exclude_newer, resolution_settings, uv_files, uv_variables
from trainbisect.values.options import Options

PYPI = "https://pypi.org/simple"
TORCH_INDEX = "TRAINBISECT_TORCH_INDEX"  # a copy of download.pytorch.org/whl
_ONE_TORCH_BUILD = re.compile(r"/whl/(cpu|cu\d+|rocm[\d.]+|xpu)/?$")


@dataclass(frozen=True)
class IndexSettings:
    """Its URLs may hold credentials, so it is never stored or shown as it is."""

    default: str | None = field(default=PYPI, repr=False)  # None with no-index
    extra: tuple[str, ...] = field(default=(), repr=False)
    for_torch: tuple[str, ...] = field(default=(), repr=False)  # asked last: its old copies would hide others
    explicit: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # a package, and its only index
    merged: bool = False  # a package's versions come from all of them, as with pip; or else from the first that has it
    find_links: tuple[str, ...] = field(default=(), repr=False)
    torch_indexes: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # a build such as cu126, and its URL
    torch_root: str | None = field(default=None, repr=False)  # has an index for each build
    torch_backend: str | None = None
    proxy: str | None = field(default=None, repr=False)
    authorities: tuple[str, ...] = ()  # files and folders of certificates
    client_certificate: str | None = None
    insecure_hosts: tuple[str, ...] = ()
    resolution: str = ""  # a digest of whatever else makes uv resolve differently
    exclude_newer: str = ""
    offline: bool = False

    @property
    def in_order(self) -> tuple[str, ...]:
        """Where they are merged the default comes first: of a version that two have, its files have upload times."""
        default = (self.default,) if self.default else ()
        return (*default, *self.extra, *self.for_torch) if self.merged else (*self.extra, *default, *self.for_torch)

    @property
    def all_urls(self) -> tuple[str, ...]:
        further = (url for _, url in (*self.torch_indexes, *self.explicit))
        return (*self.in_order, *self.find_links, *further, *filter(None, [self.torch_root]))

    def keeping(self, sources: Iterable[tuple[str, str]]) -> "IndexSettings":
        """With the packages that a revision keeps to an index, unless that is asked first anyway, or has only torch."""
        first = () if self.merged else (*self.extra, self.default or "")
        safe = {PYPI, *(without_credentials(url).rstrip("/") for url in first)}
        foreign = (each for each in sources if without_credentials(each[1]).rstrip("/") not in safe)
        return replace(
            self, explicit=(*self.explicit, *(each for each in foreign if not _ONE_TORCH_BUILD.search(each[1])))
        )

    def refuse_explicit(self, requirements: Iterable[str]) -> None:
        """uv keeps a package to its own index only within a project. Here it would ask the others for that name."""
        names = (re.match(r"[\w.-]*", line) for line in requirements if "@" not in line)
        for name in sorted({canonicalize_name(each[0]) for each in names if each} & dict(self.explicit).keys()):
            raise SetupError(
                f"{name} is kept to an explicit index in uv's or Poetry's settings, and cannot be installed from there",
                next_step="--python with an environment that has it, or name that index in UV_INDEX without `explicit`",
            )

    @property
    def key(self) -> str | None:
        """For the names of cached locks and builds. A new password leaves it as it is."""
        default = None if self.default == PYPI else without_credentials(self.default or "none")
        further = [without_credentials(url) for url in (*self.extra, *self.for_torch, *self.find_links)]
        return digest(default, further, self.merged, self.resolution) if further or self.resolution else default


def settings_for(options: Options) -> IndexSettings:
    return index_settings(options.environment.index_url, options.run.offline)


def index_settings(given: str | None = None, offline: bool = False) -> IndexSettings:
    """The flag comes first, then variables, then files; and in each, uv's before pip's."""
    (pip_variables, pip_files), of_uv = pip_config(), [uv_variables(), *uv_files()]
    layers = [Configured(default=given), of_uv[0], pip_variables, *of_uv[1:], pip_files]
    deciding = next((each for each in layers if each.default or each.no_index), Configured(default=PYPI))
    default = None if deciding.no_index else _url(deciding.default or PYPI)
    uv_extra = [url for each in of_uv for url in each.extra]
    pip_extra = pip_variables.extra or (() if given else pip_files.extra)
    extra = [] if default is None else [url for url in _urls([*uv_extra, *pip_extra]) if url != default]
    own = [(str(canonicalize_name(name)), _url(url)) for each in reversed(of_uv) for name, url in each.explicit]
    candidates = [*extra, *(url for _, url in own)]
    torch_indexes = {match[1]: url for url in candidates if (match := _ONE_TORCH_BUILD.search(url))}
    for_torch = [url for url in extra if url in torch_indexes.values()]
    extra = [url for url in extra if url not in for_torch]
    strategy = _first(each.strategy for each in layers)
    links = [*(url for each in of_uv for url in each.find_links), *(pip_variables.find_links or pip_files.find_links)]
    authorities = [*(each.authority for each in layers), *map(os.environ.get, _AUTHORITY_VARIABLES)]
    return IndexSettings(
        default=default,
        extra=tuple(extra),
        for_torch=tuple(for_torch),
        explicit=tuple((name, url) for name, url in own if url not in torch_indexes.values()),
        merged=bool(extra) and (strategy != "first-index" if strategy else not uv_extra),
        find_links=tuple(url for url in _urls(links) if (folder := local_folder(url)) is None or folder.exists()),
        torch_indexes=tuple(torch_indexes.items()),
        torch_root=_url(root) if (root := os.environ.get(TORCH_INDEX)) else None,
        torch_backend=_first(each.torch_backend for each in layers),
        proxy=_first(each.proxy for each in layers),
        authorities=tuple(dict.fromkeys(os.path.abspath(os.path.expanduser(each)) for each in authorities if each)),
        client_certificate=_first(each.client_certificate for each in layers),
        insecure_hosts=tuple(host for each in layers for host in each.insecure_hosts),
        resolution=resolution_settings(),
        exclude_newer=exclude_newer(),
        offline=offline or any(each.offline for each in layers),
    )


def login_variable(url: str) -> tuple[str, str]:
    """The name of a variable for the `user:password@` of this URL, and that text. Locks hold only the name."""
    login, at, host = urlsplit(url).netloc.rpartition("@")
    return f"INDEX_LOGIN_{digest(host).upper()}", login + at


def local_folder(url: str) -> Path | None:
    from urllib.request import url2pathname  # slow to import

    return Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None


_AUTHORITY_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _urls(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(_url, texts)))


def _url(text: str) -> str:
    """From a URL, a folder, or uv's NAME=URL, whose credentials may be in variables of that name."""
    named = re.fullmatch(r"([\w.-]+)=(.+)", text)
    url = named[2] if named else text
    if "://" not in url and not url.startswith("file:"):
        if re.match(r"[^/]*@", url):  # as a path, its password would be shown
            raise SetupError("an index's address has a user, but no https://", next_step="add that in its setting")
        return Path(url).expanduser().absolute().as_uri()
    prefix = f"UV_INDEX_{re.sub('[^A-Za-z0-9]', '_', named[1]).upper()}" if named else ""
    user, password = (os.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD"))
    if prefix and (user or password) and without_credentials(url) == url:
        url = url.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1)
    return PYPI if url.rstrip("/") == PYPI else url

"""HTTP as the user's settings have it: credentials, certificates, a proxy, and patience with a busy server."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.utils import get_auth_from_url
from urllib3.exceptions import InsecureRequestWarning
from urllib3.util import Retry

from trainbisect.base.errors import DownloadError
from trainbisect.base.redaction import without_credentials
from trainbisect.indexes.certificates import trusted_bundle
from trainbisect.indexes.settings import IndexSettings

# Seconds to connect, and of silence: pip's 15 for the latter is too short for a proxy that fetches on demand.
_TIMEOUTS = (10, 30)
_BUSY = (429, 500, 502, 503, 504, 520, 527)
# Waits of 0, 1, 2, 4 and 8 s, or as Retry-After says. A host that cannot be reached at all is not waited for.
PATIENT = Retry(5, connect=1, read=2, other=0, status_forcelist=_BUSY, backoff_factor=0.5, raise_on_status=False)
CREDENTIALS_ADVICE = "give the index's user and password in its URL, in ~/.netrc or in UV_INDEX_NAME_PASSWORD"
CERTIFICATE_ADVICE = "name your certificate authority's file in SSL_CERT_FILE, or as `cert` in pip.conf"
NETWORK_ADVICE = "check the network and the index's address; `trainbisect doctor` shows the indexes in use"


class IndexSession(requests.Session):
    def __init__(self, settings: IndexSettings, cache: Path, retry: Retry | int = PATIENT) -> None:
        super().__init__()
        self._settings, self._cache = settings, cache
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=retry))

    def request(self, method: Any, url: Any, *arguments: Any, **named: Any) -> requests.Response:
        """These are given for each request, since the usual variables would override a session's own."""
        settings = self._settings
        named |= {"timeout": _TIMEOUTS, "auth": self._credentials(url), "cert": settings.client_certificate}
        named["verify"] = not self._is_insecure(url) and str(trusted_bundle(settings.authorities, self._cache))
        if settings.proxy and not requests.utils.should_bypass_proxies(url, None):
            named["proxies"] = dict.fromkeys(("http", "https"), settings.proxy)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", InsecureRequestWarning)  # the user has asked for it
            return super().request(method, url, *arguments, **named)

    def _credentials(self, url: str) -> tuple[str, str] | None:
        """Those of the index on that host whose path is most alike. Without any, requests reads ~/.netrc."""
        known = self._settings.all_urls
        on_the_host = [each for each in (url, *known) if _origin(each) == _origin(url) and "@" in urlsplit(each).netloc]
        on_the_host.sort(key=lambda each: not url.startswith(without_credentials(each)))
        if not on_the_host:
            return None
        user, password = get_auth_from_url(on_the_host[0])
        return user or urlsplit(on_the_host[0]).username or "", password

    def _is_insecure(self, url: str) -> bool:
        hosts = {each.rpartition("://")[2].rstrip("/") for each in self._settings.insecure_hosts}
        return not hosts.isdisjoint([urlsplit(url).hostname, _origin(url)[1]])


@contextmanager
def reaching(name: str) -> Iterator[None]:
    try:
        yield
    except requests.RequestException as error:
        if error.response is not None and error.response.status_code in (401, 403):
            cause = f"the package index {name} refuses the credentials, or their lack"
            raise DownloadError(cause, _reason(error), next_step=CREDENTIALS_ADVICE) from None
        advice = CERTIFICATE_ADVICE if isinstance(error, requests.exceptions.SSLError) else NETWORK_ADVICE
        raise DownloadError(f"cannot reach the package index {name}", _reason(error), next_step=advice) from None


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2]


def _reason(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"it answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.Timeout):
        return "it did not answer in time"
    # The operating system's words lie at the end of a long chain of wrapped exceptions.
    system = re.search(r"\[(?:Errno -?\d+|SSL[^\]]*)\] ([^'\"()]+)", str(error))
    return system[1].strip() if system else str(error)

"""Reaches a remote without putting its credentials on a command line, where `ps` shows them to every user.

Git hands an address to its own subprocesses as an argument, so even one from its settings must hold none.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from trainbisect.base.redaction.addresses import user_infos
from trainbisect.base.redaction.names import looks_random
from trainbisect.history.git.command import Git

# printf is built into the shell, so it starts no process that would have these as arguments.
_HELPER = (
    '!f() { test "$1" != get || printf "username=%s\\npassword=%s\\n" '
    '"$TRAINBISECT_GIT_USER" "$TRAINBISECT_GIT_PASSWORD"; }; f'
)


@dataclass(frozen=True)
class Remote:
    url: str
    variables: Mapping[str, str] = field(repr=False)  # for the git that is given that address


def remote_at(url: str, git: Git) -> Remote:
    """The user's insteadOf rules are applied first, since one may add a token, or expect it."""
    asking = replace(git, variables=_as_variable(f"remote.trainbisect.url={url}"))
    meant = asking.attempt("ls-remote", "--get-url", "trainbisect").output or url
    start, end, user_info = next(user_infos(meant), (0, 0, ""))
    user, colon, password = user_info.partition(":")
    # A user's name alone is no secret, and their own helper finds the password by it.
    is_secret = meant[:start].lower() in ("http://", "https://") and (colon or looks_random(user))
    bare = meant[:start] + meant[end:] if is_secret else meant
    settings = [] if "=" in bare else [f"url.{bare}.insteadOf={bare}"]  # the longest rule wins, so no other applies
    if not is_secret:
        return Remote(url if "=" in bare else bare, _as_variable(*settings))
    helper = f"credential.{meant[:start]}{meant[end:].partition('/')[0]}.helper"
    login = {"TRAINBISECT_GIT_USER": unquote(user), "TRAINBISECT_GIT_PASSWORD": unquote(password)}
    # The empty value drops the user's own helpers, one of which might store the token.
    return Remote(bare, _as_variable(*settings, f"{helper}=", f"{helper}={_HELPER}") | login)


def _as_variable(*settings: str) -> dict[str, str]:
    """As `git -c` passes them on."""
    quoted = ("'" + setting.replace("'", "'\\''") + "'" for setting in settings)
    return {"GIT_CONFIG_PARAMETERS": " ".join([os.environ.get("GIT_CONFIG_PARAMETERS", ""), *quoted]).strip()}

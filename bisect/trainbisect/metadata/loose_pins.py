"""The exact versions that any kind of dependency file names, read without knowing its format."""

import re
from collections import defaultdict

from packaging.utils import canonicalize_name

_DEPENDENCY_FILE = re.compile(
    r"(.*/)?((requirements|constraints)[^/]*(/[^/]+)?\.(txt|in)|[^/]+\.lock|pylock[^/]*\.toml|pyproject\.toml"
    r"|setup\.(py|cfg)|(environment|conda)[^/]*\.ya?ml|Pipfile|\.python-version)"
)
_NOT_FOR_TRAINING = re.compile(r"(^|[/_.-])(docs?|tests?|examples?|lint|vendor|third.party)([/_.-])")
_NAME, _VERSION = r"(?<![\w.-])([A-Za-z][\w.-]*)", r"(\d[\w.]*)"
_FORMS = (
    rf"{_NAME}(?:\[[^\]\n]*\])?(?: ?===? ?|=){_VERSION}",  # pip and conda
    rf'name = "{_NAME}"\s+version = "{_VERSION}',  # lock files in TOML
    rf'"{_NAME}": \{{[^{{}}]*"version": "=={_VERSION}',  # Pipfile.lock
    r"(?<![\w.-])([A-Za-z]\w*)-(\d[\w.]*)(?:-[\w.]+){3,4}\.whl",
)


def is_dependency_file(name: str) -> bool:
    return bool(_DEPENDENCY_FILE.fullmatch(name)) and not _NOT_FOR_TRAINING.search(name)


def versions_named(name: str, text: str) -> dict[str, set[str]]:
    """By canonical name, of which "python" is one. `name` is the file's."""
    text = f"python=={text.strip()}" if name.endswith(".python-version") else text
    versions = defaultdict(set)
    for package, version in (found for form in _FORMS for found in re.findall(form, text)):
        versions[str(canonicalize_name(package))].add(version.rstrip("."))
    return versions

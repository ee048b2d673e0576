"""The measured revisions in order, as the analysis and the site use them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class RepositoryInfo:
    """What is known about the project apart from its results. All of it may be missing."""

    name: str = ""
    url: str | None = None
    commit_url: str | None = None  # a commit's address is this and its hash
    line: Mapping[str, int] = field(default_factory=dict)  # each first-parent commit's place, oldest first
    commits: Mapping[str, Revision] = field(default_factory=dict)  # the measured ones that it holds
    tags: Mapping[str, Revision] = field(default_factory=dict)

"""A reproduction between the search that planned it and its check. It lies in a scratch folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from trainbisect.base.codec import decode, encode
from trainbisect.base.digest import digest
from trainbisect.base.errors import NotPossible
from trainbisect.values.records.reproduction import Recipe, SideRecipe
from trainbisect.values.revision import Revision

CONTENTS = "contents"  # in a draft's folder: the files that the user will get
_PLAN = "draft.json"


class NoScript(NotPossible):
    """No script can show this change."""


@dataclass(frozen=True)
class Draft:
    sides: tuple[SideRecipe, ...] = ()  # empty if not even these could be told
    recipe: Recipe | None = None
    why_no_script: str = ""
    # These are this machine's paths, and only the check uses them.
    originals: Mapping[str, str] = field(default_factory=dict)  # of the files that the runs read, by their new names
    pythons: tuple[str, ...] = ()


def draft_folder(drafts: Path, culprit: Revision) -> Path:
    """The subject tells two packages' releases of one number apart."""
    return drafts / digest(culprit.id, culprit.subject)


def save_draft(folder: Path, draft: Draft) -> None:
    (folder / _PLAN).write_text(json.dumps(encode(draft)))


def load_draft(folder: Path) -> Draft | None:
    return decode(Draft, json.loads((folder / _PLAN).read_text())) if (folder / _PLAN).exists() else None

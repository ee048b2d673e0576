"""A finished `find` or `compare`, as it is kept for `list` and `show`."""

from dataclasses import dataclass
from datetime import datetime

from trainbisect.values.records.comparison import ComparisonRecord
from trainbisect.values.records.search import SearchRecord


@dataclass(frozen=True)
class SavedSearch:
    id: str
    finished: datetime
    folder: str | None  # where its command ran, which the paths in it start from; a results folder does not keep this
    record: SearchRecord | ComparisonRecord

    @property
    def search(self) -> SearchRecord | None:
        """For a comparison, the one that --find went on to."""
        return self.record if isinstance(self.record, SearchRecord) else self.record.search

from datetime import datetime, timezone

import pytest

from trainbisect.blame.batch_sizes import batch_size_note
from trainbisect.values.measurement import BATCH_SIZE, Measurement
from trainbisect.values.revision import Revision

OLD, NEW = (Revision(name, datetime(2020, 1, 1, tzinfo=timezone.utc)) for name in ("old", "new"))


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        (["32"], ["15"], "The batch size changed: a step has 32 samples at old, and 15 at new."),
        (["32"], ["32"], ""),
        (["31", "32"], ["32"], ""),
        (["32"], [], ""),
    ],
)
def test_only_sizes_that_both_sides_show_and_never_share_are_a_change(old, new, note):
    sides = ((OLD, old), (NEW, new))
    runs = [Measurement(side.id, "", {}, facts={BATCH_SIZE: size}) for side, sizes in sides for size in sizes]
    assert batch_size_note(OLD, NEW, runs) == note

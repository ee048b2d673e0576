"""Which package of an upgrade made a change."""

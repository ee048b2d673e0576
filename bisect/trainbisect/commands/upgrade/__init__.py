"""`find --good-env --bad-env`: which package of an upgrade made a change."""

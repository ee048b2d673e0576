"""`run`: measures many commits into asv's results."""

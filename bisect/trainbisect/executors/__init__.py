"""Where runs happen: on the whole of this machine, on shares of it (--jobs), or on a Ray cluster (--ray)."""

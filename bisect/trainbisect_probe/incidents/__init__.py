"""Reports what happens at single lines of a run, for `explain`: warnings, graph breaks and NaNs."""

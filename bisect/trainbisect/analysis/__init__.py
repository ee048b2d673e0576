"""Finds the steps in stored results, and says which are regressions and who made them."""

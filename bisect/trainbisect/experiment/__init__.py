"""Measures revisions: chooses their environments, reuses the journal's runs and counts the budget."""

"""Ordered revisions and their source. Each subpackage implements `values.history.History`."""

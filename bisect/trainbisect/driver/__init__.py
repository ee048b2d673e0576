"""Joins the parts for each command."""

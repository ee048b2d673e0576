"""Warm starts: runs in an interpreter that has already imported the libraries."""

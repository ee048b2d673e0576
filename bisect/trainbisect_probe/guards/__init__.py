"""Keeps a user's script from doing harm while it is run again and again."""

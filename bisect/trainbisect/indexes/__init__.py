"""Package indexes: which ones the user's own tools use, and a client that asks them."""

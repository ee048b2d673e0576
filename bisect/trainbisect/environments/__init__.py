"""Resolves and caches dependencies with uv, and lays a revision over them."""

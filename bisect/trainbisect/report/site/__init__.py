"""The static site: what regressed, when, by how much, and which commit did it."""

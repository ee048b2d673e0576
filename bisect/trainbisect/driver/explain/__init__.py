"""How two revisions differ in behaviour."""

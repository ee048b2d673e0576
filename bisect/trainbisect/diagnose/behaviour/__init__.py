"""How two revisions differ on the same weights and inputs."""

"""Ways to learn sooner where to look. They steer a search, and never decide it."""

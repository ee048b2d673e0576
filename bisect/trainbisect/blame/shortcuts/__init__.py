"""Ways to reach a verdict sooner. None of them counts unless cold runs bear it out."""

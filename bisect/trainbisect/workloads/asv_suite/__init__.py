"""A benchmark of a project's own asv suite, as a workload."""

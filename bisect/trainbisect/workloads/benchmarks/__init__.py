"""The built-in benchmarks, as the tool sees them. Their training code is in benchmarks/workloads."""

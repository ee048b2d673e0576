"""asv's view of the benchmarks. The code that is measured is in ../workloads."""

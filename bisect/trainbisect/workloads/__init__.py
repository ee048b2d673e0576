"""What is measured. `benchmarks` and `command` each implement `values.workload.Workload`."""

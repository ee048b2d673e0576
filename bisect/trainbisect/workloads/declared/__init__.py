"""The benchmarks that a project declares in trainbisect.toml."""

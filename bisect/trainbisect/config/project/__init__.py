"""A project's own benchmarks, as it declares them in trainbisect.toml. docs/reference.md describes the keys."""

"""A project's own benchmarks, as it declares them in trainbisect.toml. docs/own-project.md describes the keys."""

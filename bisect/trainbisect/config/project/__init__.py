"""A project's own benchmarks, as it declares them in trainbisect.toml. docs/project-file.md describes the keys."""

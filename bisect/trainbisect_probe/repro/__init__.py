"""The helpers that `find --repro` copies beside repro.sh. Each stands alone, and maintainers will read it."""

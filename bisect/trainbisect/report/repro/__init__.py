"""The files that `find --repro` writes, and what it says of them."""

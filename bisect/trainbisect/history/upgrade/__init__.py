"""The environments between an old set of packages and a new one."""

"""The value types that the parts of the tool share, so that they need not import each other."""

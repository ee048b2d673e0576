"""One file for each command: parse, call the driver, render."""

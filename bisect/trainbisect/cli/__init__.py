"""One file for each command: parse, call, render. Each imports its work only when called, so that --help is quick."""

"""One module for each command. It takes a request and returns a record, and prints nothing."""

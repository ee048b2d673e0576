"""`find --repro`: a folder with a bug report, and a script that shows the change without the tool."""

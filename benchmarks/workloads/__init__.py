"""The training code that is measured. It runs in the measured environment and never imports the tool."""

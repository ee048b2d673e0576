"""The search for a metric that varies from run to run."""

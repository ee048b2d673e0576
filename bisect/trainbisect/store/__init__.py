"""What is kept on disk: the journal, asv results and search records."""

"""What the commands return. Every report is made from these."""

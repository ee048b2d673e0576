"""What every layer may use: errors, safe writes, digests, redaction, JSON and the formatting of numbers."""

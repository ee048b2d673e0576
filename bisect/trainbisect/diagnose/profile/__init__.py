"""Where one revision spends more time or memory than another."""

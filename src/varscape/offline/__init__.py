"""Learning policies from logs, and knowing how far to trust them."""

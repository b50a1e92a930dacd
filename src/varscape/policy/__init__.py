"""A policy that was fitted to a log: its encoding, its support, and its files."""

"""Tabular agents, their compiled loop, and exact solvers."""

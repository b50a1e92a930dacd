"""Environments: finite MDPs as data, and their Gymnasium face."""

"""Recorder, intervals and tests, as pure functions."""

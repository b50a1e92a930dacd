"""One file for each contextual agent. Each defines an `AGENT`."""

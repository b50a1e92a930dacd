"""One module per online neural agent. Each defines an `AGENT`."""

"""One module per offline learner. Each defines an `AGENT`."""

"""One-step decisions: a policy from a log, contextual agents, and the live bandit."""

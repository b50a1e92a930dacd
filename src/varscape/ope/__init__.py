"""Off-policy evaluation: the value of a policy, from a log alone."""

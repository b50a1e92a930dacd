"""The reward model: for a context and an action, the mean, the noise and the ignorance."""

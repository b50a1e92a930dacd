"""Online estimates of noise and ignorance."""

"""Making datasets, and the environments that score what is learned from them."""

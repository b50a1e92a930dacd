"""What all families of agents share: budgets, metrics, random streams and the registry."""

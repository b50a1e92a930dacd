title: Recovering variances from real click logs
description: >-
  Uniform pulls replay the clicks of the Open Bandit Dataset. Spearman's ρ says whether the
  variance map puts the items in the order of their true variance, p(1 − p).
environment:
  name: OBPBandit
  campaign: men
  behavior_policy: random
agents:
  uniform: {}
metric: spearman
experiment:
  n_steps: 10000
  n_seeds: 20
  log_interval: 200
claims:
  - text: The map ranks the items by variance, passing ρ = 0.5.
    metric: spearman
    expect: higher
    against: 0.5

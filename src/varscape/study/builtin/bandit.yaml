title: Recovering each arm's variance in a Gaussian bandit
description: >-
  Uniform pulls feed one Welford accumulator per arm. Each arm's estimate should approach its true
  variance, and the squared error should fall as 1/n.
environment:
  name: HeteroskedasticBandit
  means: [0.0, 0.25, 0.5, 0.75, 1.0]
  stds: [0.1, 2.0, 0.5, 3.0, 1.0]
agents:
  uniform: {}
metric: variance_mse
experiment:
  n_steps: 10000
  n_seeds: 20
  log_interval: 100
  measures: [arm_errors]
claims:
  - text: The estimates converge, to a root mean squared error below 0.3 (a tenth of the mean variance).
    metric: variance_mse
    expect: lower
    against: 0.09

title: "H4: does the critics' disagreement follow the data's density?"
description: >-
  Probes are logged states moved by up to one standard deviation, with random actions. Spearman's ρ
  compares the critics' spread at each with its distance to the 10 nearest logged pairs of that
  action. Calibration divides β by a quantile of the critics' variance on the logged pairs.
datasets:
  - {environment: CartPole-v1, quality: medium}
  - {environment: CartPole-v1, quality: medium-replay}
  - {environment: MountainCar-v0, quality: medium}
  - {environment: Acrobot-v1, quality: medium}
agents:
  cql_u: {}
  calibrated:
    agent: cql_u
    sweep: {calibration_quantile: [0.7, 0.8, 0.9]}
  no_penalty: {agent: cql_u, uncertainty_weight: 0.0}
  cql_u_published:
    {agent: cql_u, ablation: true, actor: true, conservatism: 1.0, bc_weight: 1.0}
experiment:
  n_steps: 12000
  n_seeds: 4
  measures: [density]
plot: [spearman]
quick: {experiment.log_interval: 100}
claims:
  - text: The critics disagree more where the data is sparse.
    metric: spearman
    of: {agent: cql_u}
    expect: higher
    against: 0
  - text: The penalty strengthens that correlation.
    metric: spearman
    of: {agent: cql_u}
    expect: higher
    against: {agent: no_penalty}
  - text: A calibrated β scores higher than a fixed one.
    metric: score
    of: {agent: calibrated, calibration_quantile: best}
    expect: higher
    against: {agent: cql_u}
  - text: Calibration leaves the variance over seeds much as it was.
    metric: seed_variance
    of: {agent: calibrated}
    expect: equal
    against: {agent: cql_u}
    margin: 25

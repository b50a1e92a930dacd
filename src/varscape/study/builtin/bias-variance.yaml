title: The exact bias and variance of SARSA's update targets
description: >-
  Along training, each agent's tables are frozen and its target's moments are computed exactly, then
  sampled 400 times for each state and action. Bias is Q^π less the target's mean. Variance splits
  into noise from the reward, the transition and the next action; the expected methods remove the
  last.
environments:
  - {name: NoisyGridworld, label: SlipperyNoisyGridworld, success_probability: 0.7}
  - {name: WindyMaze}
agents:
  sarsa: &settings {alpha: 0.3, epsilon: 0.3}
  expected_sarsa: *settings
  double_sarsa: *settings
  double_expected_sarsa: *settings
metric: target_variance
experiment:
  n_episodes: 2000
  n_seeds: 10
  log_interval: 100
  measures: [targets]
claims:
  - text: On one frozen table, SARSA's and Expected SARSA's targets have the same mean, and so the same bias.
    metric: sampled_mean_gap
    of: {agent: sarsa}
    expect: equal
    margin: 0.01
  - text: On that table, Expected SARSA's target has the lower variance.
    metric: sampled_variance_gap
    of: {agent: sarsa}
    expect: higher
  - text: The gap is γ²·E[Var_π Q(s′,·)].
    metric: sampled_variance_gap
    of: {agent: sarsa, less: {metric: variance_gap}}
    expect: equal
    margin: 0.05
  - text: The double targets have the same mean as each other too.
    metric: sampled_mean_gap
    of: {agent: double_sarsa}
    expect: equal
    margin: 0.01
  - text: Sampled variances agree with the exact ones to within 2%.
    metric: sampling_ratio
    expect: equal
    against: 1.0
    margin: 0.02
  - text: Trained apart, Expected SARSA ends with less variance in its target than SARSA.
    metric: target_variance
    of: {agent: expected_sarsa}
    expect: lower
    against: {agent: sarsa}
  - text: Two tables lower the variance of SARSA's target.
    metric: target_variance
    of: {agent: double_sarsa}
    expect: lower
    against: {agent: sarsa}

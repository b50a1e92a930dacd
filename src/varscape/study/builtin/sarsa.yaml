title: Step size, exploration and noise in four SARSA variants
description: >-
  Expected SARSA averages the next action away, and the double methods split Q over two tables.
  Both should tolerate large step sizes better than SARSA does. The score is the mean return over
  all training episodes. "Decay" is the return at the best α less that at α = 1.
environments:
  - {name: Gridworld, sweep: {epsilon: [0.3, 0.1, 0.01]}}
  - {name: Gridworld, label: SlipperyGridworld, success_probability: 0.7}
  - {name: WindyMaze}
agents:
  sarsa: {}
  expected_sarsa: {}
  double_sarsa: {}
  double_expected_sarsa: {}
sweep:
  alpha: [0.01, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5,
          0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0]
metric: mean_return
plot: [q_variance_within_table, q_variance_across_seeds]
experiment:
  n_episodes: 10000
  n_seeds: 10
  log_interval: 200
  measures: [q_variance]
claims:
  - text: With much exploration (ε = 0.3), Expected SARSA beats SARSA, each at its best α.
    metric: mean_return
    where: {environment: Gridworld, epsilon: 0.3, alpha: best}
    of: {agent: expected_sarsa}
    expect: higher
    against: {agent: sarsa}
  - text: That lead is larger at ε = 0.3 than at ε = 0.01.
    metric: mean_return
    where: {environment: Gridworld, alpha: best}
    of: {agent: expected_sarsa, epsilon: 0.3, less: {agent: sarsa}}
    expect: higher
    against: {agent: expected_sarsa, epsilon: 0.01, less: {agent: sarsa}}
  - text: On the deterministic grid, Double SARSA beats SARSA at α = 1.
    metric: mean_return
    where: &grid {environment: Gridworld, epsilon: 0.1}
    of: {agent: double_sarsa, alpha: 1.0}
    expect: higher
    against: {agent: sarsa, alpha: 1.0}
  - text: There, Double Expected SARSA stays behind Expected SARSA, each at its best α.
    metric: mean_return
    where: *grid
    of: {agent: double_expected_sarsa, alpha: best}
    expect: lower
    against: {agent: expected_sarsa, alpha: best}
  - text: There, SARSA decays more than Double SARSA.
    metric: mean_return
    where: *grid
    of: {agent: sarsa, alpha: best, less: {alpha: 1.0}}
    expect: higher
    against: {agent: double_sarsa, alpha: best, less: {alpha: 1.0}}
  - text: Double SARSA's decay grows with the number of episodes (all, against the first tenth).
    metric: mean_return
    where: {<<: *grid, agent: double_sarsa}
    of: &decay {alpha: best, less: {alpha: 1.0}}
    expect: higher
    against: &early_decay {metric: early_return, alpha: best, less: {alpha: 1.0}}
  - text: So does the decay of the two expected methods.
    metric: mean_return
    where: {<<: *grid, agent: [expected_sarsa, double_expected_sarsa]}
    of: *decay
    expect: higher
    against: *early_decay
  - text: On the slippery grid too, decay grows with the number of episodes (all four methods).
    metric: mean_return
    where: &slippery {environment: SlipperyGridworld}
    of: *decay
    expect: higher
    against: *early_decay
  - text: Q varies more within SARSA's table than within the other three's, over all α.
    metric: q_variance_within_table
    where: {environment: Gridworld}
    of: {agent: sarsa}
    expect: higher
    against: {agent: [expected_sarsa, double_sarsa, double_expected_sarsa]}
  - text: It varies less in Double Expected SARSA's than in Double SARSA's and Expected SARSA's.
    metric: q_variance_within_table
    where: {environment: Gridworld}
    of: {agent: double_expected_sarsa}
    expect: lower
    against: {agent: [expected_sarsa, double_sarsa]}
  - text: Q also varies more across seeds for SARSA than for the other three.
    metric: q_variance_across_seeds
    where: {environment: Gridworld}
    of: {agent: sarsa}
    expect: higher
    against: {agent: [expected_sarsa, double_sarsa, double_expected_sarsa]}
  - text: Decay is larger on the slippery grid than on the deterministic one.
    metric: mean_return
    of: {<<: *slippery, alpha: best, less: {alpha: 1.0}}
    expect: higher
    against: {<<: *grid, alpha: best, less: {alpha: 1.0}}
  - text: On the slippery grid, SARSA and Expected SARSA do equally well at α ≤ 0.1.
    metric: mean_return
    where: {<<: *slippery, alpha: [0.01, 0.05, 0.1]}
    of: {agent: expected_sarsa}
    expect: equal
    against: {agent: sarsa}
    margin: 0.1
  - text: There, Expected SARSA beats SARSA at α = 1.
    metric: mean_return
    where: {<<: *slippery, alpha: 1.0}
    of: {agent: expected_sarsa}
    expect: higher
    against: {agent: sarsa}
  - text: There, the single methods beat the double ones at α ≤ 0.1.
    metric: mean_return
    where: {<<: *slippery, alpha: [0.01, 0.05, 0.1]}
    of: &single {agent: [sarsa, expected_sarsa]}
    expect: higher
    against: &double {agent: [double_sarsa, double_expected_sarsa]}
  - text: There, the double methods beat the single ones at α = 1.
    metric: mean_return
    where: {<<: *slippery, alpha: 1.0}
    of: *double
    expect: higher
    against: *single
  - text: There, single and double methods do equally well at their best α.
    metric: mean_return
    where: {<<: *slippery, alpha: best}
    of: *double
    expect: equal
    against: *single
    margin: 0.1
  - text: In the maze, return is lower at α = 1 than at the best α.
    metric: mean_return
    where: &maze {environment: WindyMaze}
    of: {alpha: 1.0}
    expect: lower
    against: {alpha: best}
  - text: In the maze, Q varies more within a table at α = 1 than at α = 0.01.
    metric: q_variance_within_table
    where: *maze
    of: {alpha: 1.0}
    expect: higher
    against: {alpha: 0.01}

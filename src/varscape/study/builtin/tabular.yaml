title: Exploring by a map of reward noise
description: >-
  VLM-Q learns each action's reward variance and scales its exploration by it. Here it meets
  ε-greedy Q-learning and UCB-V, on a grid with a quiet path and a noisy shortcut, and on a slippery
  lake with sparse reward. vlm_q_literal has the gate as first published, n ≥ k/σ², and
  vlm_q_ungated has none; they are shown, but not ranked. vlm_plus is our own explorer.
environments:
  - name: NoisyGridworld
    grid_size: 10
  - name: NoisyFrozenLake
    map_name: 4x4
agents:
  q_learning: {}
  ucbv: {}
  vlm_q: {c1: 1.0, c2: 0.5, k: 50, variance_window: 50, variance_stability_threshold: 0.05}
  vlm_plus: {}
  vlm_q_literal: {agent: vlm_q, gate: inverse, ablation: true}
  vlm_q_ungated: {agent: vlm_q, gate: none, ablation: true}
  greedy: {agent: q_learning, epsilon: 0.0}
experiment:
  n_episodes: 5000
  n_seeds: 20
  checkpoint_steps: [100, 500, 2000, 5000]
claims:
  - text: VLM-Q ends with a higher return than ε-greedy Q-learning.
    metric: final_return
    where: &grid {environment: NoisyGridworld}
    of: {agent: vlm_q}
    expect: higher
    against: {agent: q_learning}
  - text: VLM-Q ends with a higher return than UCB-V.
    metric: final_return
    where: *grid
    of: {agent: vlm_q}
    expect: higher
    against: {agent: ucbv}
  - text: VLM-Q learns from fewer samples than ε-greedy Q-learning.
    metric: auc
    where: *grid
    of: {agent: vlm_q}
    expect: higher
    against: {agent: q_learning}
  - text: VLM-Q wastes less on exploration than UCB-V.
    metric: regret
    where: *grid
    of: {agent: vlm_q}
    expect: lower
    against: {agent: ucbv}
  - text: The gate as published, n ≥ k/σ², lowers regret.
    metric: regret
    where: *grid
    of: {agent: vlm_q_literal}
    expect: lower
    against: {agent: vlm_q_ungated}
  - text: The gate as intended, n ≥ k·σ², lowers regret.
    metric: regret
    where: *grid
    of: {agent: vlm_q}
    expect: lower
    against: {agent: vlm_q_ungated}
  - text: VLM-Q's visits give a better variance map than Q-learning's.
    metric: variance_mse
    where: *grid
    of: {agent: vlm_q}
    expect: lower
    against: {agent: q_learning}
  - text: VLM-Q ends ahead of ε-greedy Q-learning with sparse reward too.
    metric: final_return
    where: {environment: NoisyFrozenLake}
    of: {agent: vlm_q}
    expect: higher
    against: {agent: q_learning}

title: Exploring real click logs
description: >-
  Each pull shows one fashion item and replays one of its logged impressions. Regret is the number
  of clicks lost, in expectation, against always showing the best item. The uniform agent is the
  control for both regret and the variance map.
environment:
  name: OBPBandit
  campaign: men
  behavior_policy: random
agents:
  q_learning: {gamma: 0.0}
  ucbv: {gamma: 0.0}
  vlm_q:
    gamma: 0.0
    c1: 1.0
    c2: 0.5
    k: 20.0
    variance_window: 30
    variance_stability_threshold: 0.02
  vlm_plus: {}
  uniform: {}
experiment:
  n_steps: 10000
  n_seeds: 20
  log_interval: 200
claims:
  - text: VLM+ has less regret than ε-greedy.
    metric: regret
    of: {agent: vlm_plus}
    expect: lower
    against: {agent: q_learning}
  - text: VLM-Q ranks the items by variance, passing ρ = 0.5.
    metric: spearman
    of: {agent: vlm_q}
    expect: higher
    against: 0.5
  - text: VLM-Q reaches the published ρ = 0.70 by step 10,000.
    metric: spearman
    of: {agent: vlm_q}
    expect: equal
    against: 0.7
    margin: 0.1
  - text: VLM-Q's exploration ranks the items better than uniform pulls do.
    metric: spearman
    of: {agent: vlm_q}
    expect: higher
    against: {agent: uniform}
  - text: With clicks this rare, VLM-Q has more regret than ε-greedy.
    metric: regret
    of: {agent: vlm_q}
    expect: higher
    against: {agent: q_learning}
  - text: With clicks this rare, UCB-V has more regret than ε-greedy.
    metric: regret
    of: {agent: ucbv}
    expect: higher
    against: {agent: q_learning}

title: Offline learning on locomotion
description: >-
  The six learners at the published size: a million transitions of medium play, a million updates,
  256×256 networks and batches of 256. The datasets are collected here by SAC, so the scores are not
  comparable with D4RL's, unless each dataset's path names D4RL's file.
needs: mujoco
datasets:
  - {label: HalfCheetah, environment: HalfCheetah-v5, quality: medium, steps: 1000000}
  - {label: Hopper, environment: Hopper-v5, quality: medium, steps: 1000000}
  - {label: Walker2d, environment: Walker2d-v5, quality: medium, steps: 1000000}
agents:
  bc: &size {hidden: [256, 256], batch_size: 256, learning_rate: 0.0003, tau: 0.005}
  td3_bc: {<<: *size}
  cql: {<<: *size, n_action_samples: 10}
  iql: {<<: *size}
  edac: {<<: *size, n_critics: 10, diversity: 1.0}
  cql_u: {<<: *size}
experiment:
  n_steps: 1000000
  n_seeds: 4
  log_interval: 125000
  checkpoint_steps: [250000, 500000, 1000000]
quick:
  dataset.quality: random
  experiment: {n_steps: 10, n_seeds: 2, log_interval: 5, evaluation_episodes: 1}
claims:
  - text: With the uncertainty penalty, CQL scores higher than without.
    metric: score
    of: {agent: cql_u}
    expect: higher
    against: {agent: cql}
  - text: It scores higher than TD3+BC.
    metric: score
    of: {agent: cql_u}
    expect: higher
    against: {agent: td3_bc}
  - text: It scores higher than the logged behaviour.
    metric: gain_over_log
    of: {agent: cql_u}
    expect: higher
    against: 0
  - text: The penalty steadies the score over checkpoints, against CQL.
    metric: checkpoint_std
    of: {agent: cql_u}
    expect: lower
    against: {agent: cql}
  - text: The penalty steadies the score over checkpoints, against TD3+BC.
    metric: checkpoint_std
    of: {agent: cql_u}
    expect: lower
    against: {agent: td3_bc}
  - text: The penalty lowers the variance over seeds, against CQL.
    metric: seed_variance
    of: {agent: cql_u}
    expect: lower
    against: {agent: cql}
  - text: The penalty lowers the variance over seeds, against TD3+BC.
    metric: seed_variance
    of: {agent: cql_u}
    expect: lower
    against: {agent: td3_bc}
  - text: With the penalty, the last checkpoint is nearer the best than CQL's is.
    metric: best_minus_final
    of: {agent: cql_u}
    expect: lower
    against: {agent: cql}

title: Offline learning on HalfCheetah
description: >-
  A smaller form of the study offline-locomotion: one task, a tenth of the updates, and each
  learner at the defaults that `varscape fit` uses. The dataset is collected here by SAC, so the
  scores are not comparable with D4RL's.
needs: mujoco
dataset: {environment: HalfCheetah-v5, quality: medium, steps: 1000000, seed: 1}
agents: [bc, td3_bc, rebrac, cql, iql, edac, cql_u]
experiment:
  n_steps: 100000
  n_seeds: 4
  log_interval: 12500
  checkpoint_steps: [25000, 50000, 100000]
quick:
  dataset.quality: random
  experiment: {n_steps: 10, n_seeds: 2, log_interval: 5, evaluation_episodes: 1}
claims:
  - text: edac scores higher than cloning.
    metric: score
    of: {agent: edac}
    expect: higher
    against: {agent: bc}
  - text: rebrac scores higher than cloning.
    metric: score
    of: {agent: rebrac}
    expect: higher
    against: {agent: bc}
  - text: td3_bc scores higher than cloning.
    metric: score
    of: {agent: td3_bc}
    expect: higher
    against: {agent: bc}
  - text: iql scores higher than cloning.
    metric: score
    of: {agent: iql}
    expect: higher
    against: {agent: bc}
  - text: cql_u scores higher than cloning.
    metric: score
    of: {agent: cql_u}
    expect: higher
    against: {agent: bc}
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

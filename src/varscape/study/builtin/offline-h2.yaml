title: "H2: does the uncertainty penalty make training steadier?"
description: >-
  The score is measured every 12,500 updates. Its spread is given over all eight points, and over
  the three listed checkpoints. Read each spread beside its score: not learning is steady too.
  As in H1, all but the published method use three-step targets.
datasets:
  - {environment: CartPole-v1, quality: medium}
  - {environment: MountainCar-v0, quality: medium}
  - {environment: Acrobot-v1, quality: medium}
agents:
  td3_bc: {n_step: 3}
  cql: {n_step: 3}
  cql_u: {n_step: 3}
  cql_u_published:
    {agent: cql_u, ablation: true, actor: true, conservatism: 1.0, bc_weight: 1.0}
experiment:
  n_steps: 100000
  n_seeds: 4
  log_interval: 12500
  checkpoint_steps: [25000, 50000, 100000]
quick: {experiment.log_interval: 100}
claims:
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
  - text: Over the three listed checkpoints alone, it is steadier than CQL.
    metric: listed_checkpoint_std
    of: {agent: cql_u}
    expect: lower
    against: {agent: cql}

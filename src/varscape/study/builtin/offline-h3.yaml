title: "H3: does IQL need good data?"
description: >-
  IQL and the conservative learners, on data of three qualities. Advantage weights are IQL's, and
  entropy is for learners with an actor. The ablation shows IQL's expectiles.
datasets:
  - {environment: CartPole-v1, sweep: &qualities {quality: [medium-replay, medium, expert]}}
  - {environment: MountainCar-v0, sweep: *qualities}
  - {environment: Acrobot-v1, sweep: *qualities}
agents:
  bc: {}
  td3_bc: {}
  cql: {}
  iql: {}
  cql_u: {}
  cql_u_published:
    {agent: cql_u, ablation: true, actor: true, conservatism: 1.0, bc_weight: 1.0}
  expectiles:
    agent: iql
    ablation: true
    sweep: {expectile: [0.7, 0.8, 0.9]}
experiment:
  n_steps: 12000
  n_seeds: 4
quick: {experiment.log_interval: 100}
claims:
  - text: On expert data, IQL scores higher than the conservative learners.
    metric: score
    where: {quality: expert}
    of: {agent: iql}
    expect: higher
    against: {agent: [cql, cql_u]}
  - text: On medium data, IQL scores lower than the conservative learners.
    metric: score
    where: {quality: medium}
    of: {agent: iql}
    expect: lower
    against: {agent: [cql, cql_u]}
  - text: IQL gains more from expert data than they do.
    metric: score
    of: {agent: iql, quality: expert, less: {quality: medium}}
    expect: higher
    against: {agent: [cql, cql_u], quality: expert, less: {quality: medium}}
  - text: Expert data puts more of IQL's weights on positive advantages.
    metric: advantaged_share
    where: {agent: iql}
    of: {quality: expert}
    expect: higher
    against: {quality: medium}
  - text: IQL's policy has less entropy on expert data.
    metric: entropy
    where: {agent: iql}
    of: {quality: expert}
    expect: lower
    against: {quality: medium}
  - text: On expert data, cql_u averages 95 or more.
    metric: score
    of: {agent: cql_u, quality: expert}
    expect: higher
    against: 95

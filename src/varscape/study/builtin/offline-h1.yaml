title: "H1: does an uncertainty penalty improve conservative learning?"
description: >-
  Six learners, each tuned over six settings on two other seeds, learn from 50,000 transitions of
  mediocre play. A score of 0 is random play and 100 is an expert's. The ablations are shown, but
  not ranked: cql_u untuned, the method as published, β = 0 as the control, the surface of
  α (conservatism) and β (uncertainty_weight), the number of critics, and λ (bc_weight).
  These tasks have no noise, so all but the published method use three-step targets.
datasets:
  - {environment: CartPole-v1, quality: medium}
  - {environment: MountainCar-v0, quality: medium}
  - {environment: Acrobot-v1, quality: medium}
agents:
  bc:
    sweep: {learning_rate: [0.0003, 0.001, 0.003], batch_size: [64, 128]}
  td3_bc:
    n_step: 3
    sweep: {bc_weight: [0.003, 0.02, 0.4], learning_rate: [0.001, 0.002]}
  cql:
    n_step: 3
    sweep: {conservatism: [0.003, 0.01, 0.1], learning_rate: [0.001, 0.002]}
  iql:
    n_step: 3
    sweep: {inverse_temperature: [10, 30, 100], expectile: [0.7, 0.9]}
  edac:
    n_step: 3
    sweep: {n_critics: [2, 3, 5], learning_rate: [0.001, 0.002]}
  cql_u:
    n_step: 3
    sweep: {conservatism: [0.003, 0.01, 0.1], learning_rate: [0.001, 0.002]}
  cql_u_untuned: {agent: cql_u, ablation: true, n_step: 3}
  cql_u_published:
    {agent: cql_u, ablation: true, actor: true, conservatism: 1.0, bc_weight: 1.0}
  no_penalty: {agent: cql_u, ablation: true, uncertainty_weight: 0.0, n_step: 3}
  surface:
    agent: cql_u
    ablation: true
    n_step: 3
    sweep: {conservatism: [0.01, 0.1, 0.5, 1.0, 2.0], uncertainty_weight: [0.01, 0.1, 0.5, 1.0]}
  ensemble:
    agent: cql_u
    ablation: true
    n_step: 3
    sweep: {n_critics: [2, 3, 5]}
  with_actor:
    agent: cql_u
    ablation: true
    n_step: 3
    actor: true
    sweep: {bc_weight: [0.01, 0.1, 0.5, 1.0, 2.0]}
tune: {metric: score, n_seeds: 2}
experiment:
  n_steps: 12000
  n_seeds: 4
quick: {experiment.log_interval: 100, tune.n_seeds: 1}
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
  - text: The penalty itself raises the score, against β = 0 with the same critics.
    metric: score
    of: {agent: cql_u_untuned}
    expect: higher
    against: {agent: no_penalty}
  - text: The method as published scores higher than CQL.
    metric: score
    of: {agent: cql_u_published}
    expect: higher
    against: {agent: cql}
  - text: The score peaks at a moderate α of 1, rather than at 0.01.
    metric: score
    where: {agent: surface}
    of: {conservatism: 1.0}
    expect: higher
    against: {conservatism: 0.01}
  - text: The score peaks at a moderate β of 0.5, rather than at 0.01 or 1.
    metric: score
    where: {agent: surface, conservatism: 0.01}
    of: {uncertainty_weight: 0.5}
    expect: higher
    against: {uncertainty_weight: [0.01, 1.0]}
  - text: Five critics score no differently from three.
    metric: score
    where: {agent: ensemble}
    of: {n_critics: 5}
    expect: equal
    against: {n_critics: 3}
    margin: 5
  - text: Untuned, cql_u averages 90 or more.
    metric: score
    of: {agent: cql_u_untuned}
    expect: higher
    against: 90

title: Neural agents where exploring is hard
description: >-
  vlm_deep has one set of defaults, and its baselines are tuned for each task on other seeds. Where
  there is no exact solution, regret is the shortfall from the best known return. The ablations of
  vlm_deep are shown, but not ranked: its ignorance is not carried back to earlier states, or all
  pairs have one pooled noise.
environments:
  - {label: deep sea, name: DeepSea, size: 20, n_episodes: 500}
  - {label: stochastic deep sea, name: DeepSea, size: 10, stochastic: true, n_episodes: 1000}
  - {label: dense deep sea, name: DenseDeepSea, n_episodes: 500}
  - {label: noisy TV, name: NoisyTV, n_episodes: 300}
  - {label: noisy grid, name: NoisyGridworld, n_episodes: 300}
  - {label: swing-up, name: CartPoleSwingUp, n_episodes: 100}
  - {label: mountain car, name: MountainCar-v0, best_return: -98}
  - {label: noisy mountain car, name: NoisyMountainCar, best_return: -98}
  - {label: cart-pole, name: CartPole-v1, best_return: 500}
agents:
  vlm_deep: {}
  dqn: {}
  boot_dqn:
    sweep: {prior_scale: [0.05, 0.2, 1.0], target_update_freq: [4, 100]}
  rnd_dqn:
    sweep: {beta: [0.1, 1.0, 10.0], n_step: [1, 8]}
  local_ignorance: {agent: vlm_deep, ablation: true, propagate: false}
  pooled_noise: {agent: vlm_deep, ablation: true, noise: pooled}
tune: {metric: regret, n_seeds: 1}
metric: regret
experiment:
  n_episodes: 200
  n_seeds: 5
  first_seed: 1000
quick: {experiment.n_episodes: 2}
ratios:
  - {text: Against the better of tuned boot_dqn and tuned rnd_dqn, agent: vlm_deep, against: [boot_dqn, rnd_dqn]}
  - {text: Against dqn, agent: vlm_deep, against: [dqn]}
  - {text: "With local ignorance alone, against vlm_deep", agent: local_ignorance, against: [vlm_deep]}
  - {text: "With one pooled noise, against vlm_deep", agent: pooled_noise, against: [vlm_deep]}
claims:
  - text: On deep sea, carrying ignorance back lowers regret.
    metric: regret
    where: {environment: [deep sea, dense deep sea]}
    of: {agent: vlm_deep}
    expect: lower
    against: {agent: local_ignorance}

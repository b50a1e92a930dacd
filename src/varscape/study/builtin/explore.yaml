title: Explorers on bandits and finite MDPs
description: >-
  vlm_plus has one set of defaults. Every baseline is tuned for each task, on other seeds and
  instances. The ablations of vlm_plus are shown, but not ranked: it is not told the budget, or
  gives all pairs one pooled noise, or pays no bonus for ignorance. thompson_plain is the textbook
  sampler, whose posterior is neither narrowed nor told that clicks are rare.
environments:
  - {label: noisy grid, name: NoisyGridworld, agents: &mdp [
      vlm_plus, psrl, q_learning, ucbv, vlm_q, no_budget, pooled_noise, no_bonus]}
  - {label: small zoned grid, name: RandomGridworld, grid_size: 7, agents: *mdp}
  - {label: large zoned grid, name: RandomGridworld, grid_size: 14, n_zones: 6, agents: *mdp}
  - {label: slippery zoned grid, name: RandomGridworld, success_probability: 0.85, agents: *mdp}
  - {label: lake, name: NoisyFrozenLake, map_name: 8x8, agents: *mdp}
  - {label: deep sea, name: DeepSea, agents: *mdp}
  - {label: river, name: RiverSwim, agents: *mdp}
  - {label: random MDP, name: RandomMDP, agents: *mdp}
  - {label: cliff, name: CliffWalking, max_steps: 200, agents: *mdp}
  - {label: small stochastic deep sea, name: DeepSea, size: 10, stochastic: true, agents: *mdp}
  - {label: large stochastic deep sea, name: DeepSea, size: 20, stochastic: true, agents: *mdp}
  - {label: chain, name: Chain, agents: *mdp}
  - {label: six arms, name: SixArms, agents: [
      vlm_plus, psrl_thousands, q_learning, ucbv_thousands, vlm_q, no_budget, pooled_noise, no_bonus]}
  - {label: taxi, name: Taxi-v4, agents: *mdp}
  - {label: small frozen lake, name: FrozenLake-v1, agents: *mdp}
  - {label: large frozen lake, name: FrozenLake8x8-v1, agents: *mdp}
  - {label: slippery cliff, name: CliffWalkingSlippery-v1, max_steps: 200, agents: *mdp}
  - {label: blackjack, name: Blackjack-v1, best_return: -0.043, agents: *mdp}
  - label: unequal noise
    family: unequal
    <<: &bandit
      name: RandomBandit
      n_steps: 10000
      n_seeds: 200
      agents: [vlm_plus, thompson, ucbv_bandit, epsilon_greedy, vlm_q_bandit, thompson_plain,
        no_budget, pooled_noise, no_bonus]
  - {<<: *bandit, label: noisy best arm, family: noisy_best}
  - {<<: *bandit, label: quiet best arm, family: quiet_best}
  - {<<: *bandit, label: equal noise, family: equal}
  - {<<: *bandit, label: heavy tails, family: heavy_tails}
  - {<<: *bandit, label: two arms, family: two_arms}
  - <<: *bandit
    label: sparse clicks
    family: clicks
    agents: [vlm_plus, thompson_clicks, ucbv_bandit, epsilon_greedy, vlm_q_bandit, thompson_plain,
      no_budget, pooled_noise, no_bonus]
agents:
  vlm_plus: {}
  psrl:
    concentration: 0.02
    sweep: {prior_std: [0.1, 1.0], scale: [0.5, 1.0], patience: [15, 200]}
  psrl_thousands:
    agent: psrl
    concentration: 0.02
    sweep: {prior_std: [300.0, 3000.0], scale: [0.5, 1.0], patience: [15, 200]}
  q_learning:
    gamma: 0.99
    sweep: {alpha: [0.1, 0.3, 1.0], epsilon: [0.0, 0.05, {decay: 0.98}, {decay: 0.995}]}
  ucbv:
    sweep: {alpha: [0.1, 0.3, 1.0], b: [0.001, 0.03, 1.0]}
  ucbv_thousands:
    agent: ucbv
    sweep: {alpha: [0.1, 0.3, 1.0], b: [10.0, 300.0, 6000.0]}
  vlm_q:
    sweep: {alpha: [0.1, 0.3, 1.0], c2: [0.02, 0.5], k: [0, 5]}
  thompson:
    sweep: {scale: [0.5, 0.75, 1.0], min_pulls: [2, 3, 6]}
  thompson_clicks:
    agent: thompson
    sweep: {scale: [0.5, 1.0], prior_failures: [1, 100, 400]}
  ucbv_bandit:
    agent: ucbv
    alpha: mean
    sweep: {b: [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0]}
  epsilon_greedy:
    agent: q_learning
    alpha: mean
    sweep: {epsilon: [0.01, 0.03, 0.1, {decay: 0.995, end: 0.002}, {decay: 0.999, end: 0.002}]}
  vlm_q_bandit:
    agent: vlm_q
    alpha: mean
    sweep: {c2: [0.01, 0.5, 2.0], k: [0, 5]}
  thompson_plain: {agent: thompson, ablation: true}
  no_budget: {agent: vlm_plus, ablation: true, use_budget: false}
  pooled_noise: {agent: vlm_plus, ablation: true, noise: pooled}
  no_bonus: {agent: vlm_plus, ablation: true, bonus: false}
tune: {metric: regret, n_seeds: 3}
metric: regret
experiment:
  n_episodes: 1000
  n_seeds: 20
  first_seed: 1000
quick: {tune.n_seeds: 1, experiment.n_episodes: 30}
ratios:
  - text: On MDPs, against tuned PSRL
    environments: &mdps [noisy grid, small zoned grid, large zoned grid, slippery zoned grid, lake,
      deep sea, river, random MDP, cliff, small stochastic deep sea, large stochastic deep sea,
      chain, six arms, taxi, small frozen lake, large frozen lake, slippery cliff, blackjack]
    agent: vlm_plus
    against: [psrl, psrl_thousands]
  - {text: "On MDPs, against tuned ε-greedy", environments: *mdps, agent: vlm_plus, against: [q_learning]}
  - text: On MDPs, against the best baseline
    environments: *mdps
    agent: vlm_plus
    against: [psrl, psrl_thousands, q_learning, ucbv, ucbv_thousands, vlm_q]
  - text: On bandits, against tuned Thompson sampling
    environments: &bandits [unequal noise, noisy best arm, quiet best arm, equal noise, heavy tails,
      two arms, sparse clicks]
    agent: vlm_plus
    against: [thompson, thompson_clicks]
  - text: On bandits, against the better of textbook Thompson sampling and tuned UCB-V
    environments: *bandits
    agent: vlm_plus
    against: [thompson_plain, ucbv_bandit]
  - text: Everywhere, against the best baseline
    agent: vlm_plus
    against: &baselines [psrl, psrl_thousands, q_learning, ucbv, ucbv_thousands, vlm_q, thompson,
      thompson_clicks, ucbv_bandit, epsilon_greedy, vlm_q_bandit]
  - {text: "Without its budget, against the best baseline", agent: no_budget, against: *baselines}
  - {text: "With one pooled noise, against vlm_plus on bandits", environments: *bandits, agent: pooled_noise, against: [vlm_plus]}
  - {text: "With one pooled noise, against vlm_plus on MDPs", environments: *mdps, agent: pooled_noise, against: [vlm_plus]}
  - {text: "With no bonus, against vlm_plus on bandits", environments: *bandits, agent: no_bonus, against: [vlm_plus]}
  - {text: "With no bonus, against vlm_plus on MDPs", environments: *mdps, agent: no_bonus, against: [vlm_plus]}
claims:
  - text: On the zoned grids, vlm_plus has less regret than tuned PSRL.
    metric: regret
    where: {environment: [small zoned grid, large zoned grid, slippery zoned grid]}
    of: {agent: vlm_plus}
    expect: lower
    against: {agent: psrl}
  - text: On bandits, a noise for each arm gives less regret than one pooled noise.
    metric: regret
    where: {environment: *bandits}
    of: {agent: vlm_plus}
    expect: lower
    against: {agent: pooled_noise}
  - text: On MDPs, the bonus for ignorance lowers regret.
    metric: regret
    where: {environment: *mdps}
    of: {agent: vlm_plus}
    expect: lower
    against: {agent: no_bonus}
  - text: On bandits, knowing the budget lowers regret.
    metric: regret
    where: {environment: *bandits}
    of: {agent: vlm_plus}
    expect: lower
    against: {agent: no_budget}

title: Contextual bandits
description: >-
  vlm_context has one set of defaults. Each baseline is tuned for each family, on other seeds. Every
  seed draws a problem of its own. The ablations of vlm_context are shown, but not ranked: it gives
  all actions one pooled noise, or pays no bonus for ignorance.
environments:
  - &family {label: linear with unequal noise, name: RandomContextualBandit, family: linear}
  - {<<: *family, label: smooth, family: smooth}
  - {<<: *family, label: rules, family: rules}
  - {<<: *family, label: clicks, family: clicks}
  - {<<: *family, label: revenue, family: revenue}
  - {<<: *family, label: context does not matter, family: irrelevant}
  - {<<: *family, label: drift, family: drift}
  - {<<: *family, label: many actions, family: many_actions, n_actions: 50}
agents:
  vlm_context: {}
  lin_ucb:
    sweep: {alpha: [0.3, 1.0, 2.0], ridge: [1, 30, 1000]}
  lin_thompson:
    sweep: {scale: [0.3, 1.0], ridge: [1, 30, 1000]}
  square_cb:
    sweep: {gamma_scale: [3, 30], ridge: [1, 30, 1000]}
  pooled_noise: {agent: vlm_context, ablation: true, noise: pooled}
  no_bonus: {agent: vlm_context, ablation: true, bonus: false}
tune: {metric: regret, n_seeds: 4}
metric: regret
experiment:
  n_steps: 20000
  n_seeds: 10
  first_seed: 1000
quick: {tune.n_seeds: 1, experiment.n_steps: 40}
ratios:
  - text: Against the best tuned linear baseline
    agent: vlm_context
    against: [lin_ucb, lin_thompson, square_cb]
  - {text: "With one pooled noise, against vlm_context", agent: pooled_noise, against: [vlm_context]}
  - {text: "With no bonus, against vlm_context", agent: no_bonus, against: [vlm_context]}
claims:
  - text: Where noise is unequal, a noise for each action gives less regret than one pooled noise.
    metric: regret
    where: {environment: [linear with unequal noise, smooth, rules, context does not matter]}
    of: {agent: vlm_context}
    expect: lower
    against: {agent: pooled_noise}
  - text: The bonus for ignorance lowers regret.
    metric: regret
    of: {agent: vlm_context}
    expect: lower
    against: {agent: no_bonus}

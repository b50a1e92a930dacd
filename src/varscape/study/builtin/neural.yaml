title: Exploring by a learned map of reward noise
description: >-
  VLM-DQN learns each action's reward noise with a second network, and scales an exploration bonus
  by it. It meets DQN and C51 on the noisy gridworld, and on CartPole with noise that grows as the
  pole leans right. The greedy policy's return is measured without noise.
environments:
  - name: NoisyGridworld
  - name: NoisyCartPole
agents:
  dqn: {}
  c51: {}
  vlm_dqn: {}
experiment:
  n_steps: 100000
  n_seeds: 20
  checkpoint_steps: [100000]
claims:
  - text: VLM-DQN ends with a higher return than DQN on the gridworld.
    metric: final_return
    where: &grid {environment: NoisyGridworld}
    of: {agent: vlm_dqn}
    expect: higher
    against: {agent: dqn}
  - text: VLM-DQN ends with a higher return than C51 on the gridworld.
    metric: final_return
    where: *grid
    of: {agent: vlm_dqn}
    expect: higher
    against: {agent: c51}
  - text: VLM-DQN wastes less on exploration than DQN on the gridworld.
    metric: regret
    where: *grid
    of: {agent: vlm_dqn}
    expect: lower
    against: {agent: dqn}
  - text: VLM-DQN learns CartPole from fewer samples than DQN.
    metric: auc
    where: &pole {environment: NoisyCartPole}
    of: {agent: vlm_dqn}
    expect: higher
    against: {agent: dqn}
  - text: VLM-DQN learns CartPole from fewer samples than C51.
    metric: auc
    where: *pole
    of: {agent: vlm_dqn}
    expect: higher
    against: {agent: c51}
  - text: The noise network finds σ to within 20% on the gridworld's well-visited pairs.
    metric: noise_error
    where: *grid
    of: {agent: vlm_dqn}
    expect: lower
    against: 0.2
  - text: The noise network finds σ to within 20% on the CartPole states that it visited.
    metric: noise_error
    where: *pole
    of: {agent: vlm_dqn}
    expect: lower
    against: 0.2

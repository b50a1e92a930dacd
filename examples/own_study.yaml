title: My agent in my environment
environment: {name: inventory.py, label: inventory, price: 3.0}
agents:
  softmax: {agent: softmax_q.py, sweep: {temperature: [0.1, 0.5, 2.0]}}
  q_learning: {}
  vlm_plus: {}
tune: {metric: regret, n_seeds: 5}
metric: regret
experiment: {n_episodes: 1000, n_seeds: 20}

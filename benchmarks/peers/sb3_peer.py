"""Stable-Baselines3. Arguments: dqn, sac or small_sac; the environment; steps; the seed."""

import json
import sys
import time

import numpy as np
import torch
from stable_baselines3 import DQN, SAC

torch.set_num_threads(1)
name, env, steps, seed = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
size = 256 if name == "sac" else 64
agent = (DQN if name == "dqn" else SAC)(
    "MlpPolicy",
    env,
    learning_rate=3e-4 if name == "sac" else 1e-3,
    buffer_size=50_000,
    learning_starts=100,
    batch_size=size,
    train_freq=1,
    policy_kwargs={"net_arch": [size, size]},
    seed=seed,
    device="cpu",
)
started = time.perf_counter()
agent.learn(steps)
seconds = time.perf_counter() - started
returns = [episode["r"] for episode in agent.ep_info_buffer]
print(json.dumps({"rate": steps / seconds, "final_return": float(np.mean(returns))}))

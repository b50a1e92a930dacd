"""d3rlpy's learners. Arguments: an .npz log, and a JSON list of [learner, width, updates, seed].

With an environment's id as a third, it also plays each policy.
"""

import json
import sys
import time

import d3rlpy
import gymnasium
import numpy as np
import torch
from d3rlpy import algos

torch.set_num_threads(1)
log = dict(np.load(sys.argv[1]))
is_discrete = log["actions"].dtype.kind == "i"
dataset = d3rlpy.dataset.MDPDataset(**log)


def configured(name, width):
    net = d3rlpy.models.VectorEncoderFactory([width, width])
    shared = {
        "batch_size": width,
        "observation_scaler": d3rlpy.preprocessing.StandardObservationScaler(),
    }
    if is_discrete:
        config = algos.DiscreteBCConfig if name == "bc" else algos.DiscreteCQLConfig
        own = {} if name == "bc" else {"n_critics": 2, "target_update_interval": 200}
        return config(encoder_factory=net, learning_rate=1e-3, **shared, **own)
    shared["action_scaler"] = d3rlpy.preprocessing.MinMaxActionScaler()
    if name == "bc":
        return algos.BCConfig(encoder_factory=net, **shared)
    shared |= {"actor_encoder_factory": net, "critic_encoder_factory": net, "tau": 0.01}
    shared |= {"actor_learning_rate": 1e-3, "critic_learning_rate": 1e-3}
    if name == "iql":
        return algos.IQLConfig(value_encoder_factory=net, **shared)
    if name == "cql":
        return algos.CQLConfig(n_action_samples=2, alpha_learning_rate=0.0, **shared)
    if name == "rebrac":
        return algos.ReBRACConfig(**shared)
    return algos.TD3PlusBCConfig(**shared)


found = []
for name, width, updates, seed in json.loads(sys.argv[2]):
    d3rlpy.seed(seed)
    learner = configured(name, width).create(device="cpu:0")
    quiet = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
    learner.fit(dataset, 2, 2, **quiet)
    started = time.perf_counter()
    learner.fit(dataset, updates, updates, **quiet)
    found.append({"rate": updates / (time.perf_counter() - started)})
    if len(sys.argv) > 3:
        env = gymnasium.make(sys.argv[3])
        env.reset(seed=seed)
        found[-1]["return"] = d3rlpy.metrics.evaluate_qlearning_with_environment(learner, env, 30)
print(json.dumps(found))

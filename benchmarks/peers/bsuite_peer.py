"""bsuite's bootstrapped DQN at its defaults, on deep sea. Arguments: its size, and episodes."""

import json
import sys
import time

from bsuite.baselines import experiment
from bsuite.baselines.jax import boot_dqn
from bsuite.environments.deep_sea import DeepSea

size, episodes = map(int, sys.argv[1:])
env = DeepSea(size, mapping_seed=0)
agent = boot_dqn.default_agent(env.observation_spec(), env.action_spec())
experiment.run(agent, env, 10 + 128 // size)  # fills its memory, and compiles
started = time.perf_counter()
experiment.run(agent, env, episodes)
print(json.dumps({"rate": size * episodes / (time.perf_counter() - started)}))

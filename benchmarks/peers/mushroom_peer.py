"""MushroomRL's tabular agents on its own 10×10 grid. Arguments: the agent's class, and steps."""

import json
import sys
import time

from mushroom_rl.algorithms import value
from mushroom_rl.core import Core
from mushroom_rl.environments import GridWorld
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils.parameters import Parameter

name, steps = sys.argv[1], int(sys.argv[2])
grid = GridWorld(height=10, width=10, goal=(9, 9))
core = Core(getattr(value, name)(grid.info, EpsGreedy(Parameter(0.1)), Parameter(0.1)), grid)
core.learn(n_steps=1000, n_steps_per_fit=1, quiet=True)
started = time.perf_counter()
core.learn(n_steps=steps, n_steps_per_fit=1, quiet=True)
print(json.dumps({"rate": steps / (time.perf_counter() - started)}))

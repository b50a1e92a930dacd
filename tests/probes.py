"""Tiny Gymnasium environments whose values are known."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


class Forever(gymnasium.Env):
    """One state, and the same reward for ever."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def __init__(self, reward=1.0):
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.reward, False, False, {}


class Delayed(gymnasium.Env):
    """The first action is paid for a step later, and only if the second matches it."""

    observation_space, action_space = Box(-1, 2, (1,)), Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = np.float32([2])
        return self.seen, {}

    def step(self, action):
        assert action in self.action_space
        first, self.seen[0] = self.seen[0], action  # the same array every time, as some have it
        if first == 2:
            return self.seen, 0.0, False, False, {}
        return self.seen, float(first + 1) * (action == first), True, False, {}


class Alternating(gymnasium.Env):
    """Episodes last 2 steps, then 3. The observation is the step's number."""

    observation_space, action_space, length = Box(0, 3, (1,)), Discrete(1), 3

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.clock, self.length = 0, 5 - self.length
        return np.float32([0]), {}

    def step(self, action):
        self.clock += 1
        return np.float32([self.clock]), 1.0, False, self.clock == self.length, {}


class Target(gymnasium.Env):
    observation_space, action_space = Box(0, 1, (1,)), Box(10, 20, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.float32([0]), {}

    def step(self, action):
        assert action in self.action_space
        return np.float32([0]), -abs(float(action[0]) - 17), True, False, {}


class Pictures(Forever):
    observation_space = Box(0, 255, (8, 8, 3), np.uint8)


for probe in (Forever, Delayed, Alternating, Target, Pictures):
    gymnasium.register(f"{probe.__name__}-v0", probe, disable_env_checker=True)

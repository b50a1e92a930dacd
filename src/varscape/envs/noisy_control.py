"""Gymnasium's classic-control tasks, with reward noise that depends on the state."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.core import RenderFrame
from numpy.typing import ArrayLike

from varscape.core.arrays import Floats
from varscape.envs.control import CONTROL
from varscape.envs.spaces import Env, Info


class NoisyControl(Env):
    """The noise is Gaussian, and its σ depends on the observation in which the agent acts."""

    def __init__(self, name: str, reward_noise: float = 1.0, **settings: Any) -> None:
        self._plain = gymnasium.make(name, **settings).unwrapped
        self._control, self._reward_noise, self._std = CONTROL[name], reward_noise, 0.0
        self.observation_space = self._plain.observation_space
        self.action_space = self._plain.action_space
        self.metadata, self.render_mode = self._plain.metadata, self._plain.render_mode

    def ground_truth_std(self, observations: ArrayLike) -> Floats:
        return np.asarray(self._control.noise_std(np.asarray(observations), self._reward_noise))

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        self._plain.np_random = self.np_random
        observation, info = self._plain.reset(options=options)
        self._std = float(self.ground_truth_std(observation))
        return observation, info

    def step(self, action: ArrayLike) -> tuple[Floats, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self._plain.step(action)
        noisy = float(reward) + self._std * self.np_random.standard_normal()
        self._std = float(self.ground_truth_std(observation))
        return observation, noisy, terminated, truncated, info

    def render(self) -> RenderFrame | list[RenderFrame] | None:
        return self._plain.render()

    def close(self) -> None:
        self._plain.close()

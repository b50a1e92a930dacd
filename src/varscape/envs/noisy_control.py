"""Gymnasium's classic-control tasks, with reward noise that depends on the state."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from varscape.core.arrays import Floats
from varscape.envs.control import CONTROL


class NoisyControl(gymnasium.Env[Any, Any]):
    """The noise is Gaussian, and its σ depends on the observation in which the agent acts."""

    def __init__(self, name: str, reward_noise: float = 1.0, **settings: Any) -> None:
        self._plain = gymnasium.make(name, **settings).unwrapped
        self._control, self._reward_noise, self._std = CONTROL[name], reward_noise, 0.0
        self.observation_space = self._plain.observation_space
        self.action_space = self._plain.action_space
        self.metadata, self.render_mode = self._plain.metadata, self._plain.render_mode

    def ground_truth_std(self, observations: ArrayLike) -> Floats:
        return np.asarray(self._control.noise_std(np.asarray(observations), self._reward_noise))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._plain.np_random = self.np_random
        observation, info = self._plain.reset(options=options)
        self._std = float(self.ground_truth_std(observation))
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self._plain.step(action)
        noisy = float(reward) + self._std * self.np_random.standard_normal()
        self._std = float(self.ground_truth_std(observation))
        return observation, noisy, terminated, truncated, info

    def render(self) -> Any:
        return self._plain.render()

    def close(self) -> None:
        self._plain.close()

"""A step-by-step neural agent in any Gymnasium environment."""

import numpy as np

from varscape.core.arrays import Array
from varscape.deep.agent import NeuralAgent
from varscape.deep.online import BLOCK
from varscape.envs.spaces import Env


class GymPlayer:
    """Plays as `CompiledPlayers` does, with the environment stepped in Python."""

    def __init__(self, agent: NeuralAgent, env: Env) -> None:
        self._agent, self._env, self._clock = agent, env, 0
        self._observation = np.array(env.reset(seed=agent.seed)[0])
        agent.compile()

    def play(self, max_steps: int, max_episodes: int) -> list[Array]:
        rows: list[Array] = []
        clocks = []
        while len(rows) < min(max_steps, BLOCK) and max_episodes > 0:
            action = self._agent.act(self._observation)
            following, reward, terminated, truncated, _ = self._env.step(action)
            self._agent.update(self._observation, action, reward, following, terminated, truncated)
            rows.append(self._agent.last_step)
            clocks.append(self._clock)
            self._clock += 1
            if terminated or truncated:
                (following, _), self._clock, max_episodes = self._env.reset(), 0, max_episodes - 1
            self._observation = np.array(following)  # a copy: some environments reuse theirs
        return [np.column_stack([rows, clocks])]

    def hand_back(self) -> None:
        self._agent.check()

"""A step-by-step agent in any Gymnasium environment."""

from varscape.envs.spaces import Env
from varscape.runs.metrics import GOES_ON, TERMINATED, TRUNCATED, Steps
from varscape.tabular.stepping import TabularAgent


class GymPlayer:
    """Plays as `CompiledPlayer` does, with the environment stepped in Python."""

    def __init__(self, agent: TabularAgent, env: Env, seed: int, watch_q: bool) -> None:
        self.agent, self.q_spread = agent.state, 0.0
        self._stepper, self._env, self._watch_q = agent, env, watch_q
        self._observation, _ = env.reset(seed=seed)
        agent.compile()

    def play(self, steps: Steps, max_episodes: int) -> int:
        taken = 0
        while taken < len(steps.pair) and max_episodes > 0:
            action = self._stepper.act(self._observation)
            following, reward, terminated, truncated, _ = self._env.step(action)
            self._stepper.update(
                self._observation, action, float(reward), following, terminated, truncated
            )
            steps.reward[taken] = reward
            steps.ending[taken] = TERMINATED if terminated else TRUNCATED if truncated else GOES_ON
            self._observation, taken = following, taken + 1
            if terminated or truncated:
                self._observation, _ = self._env.reset()
                max_episodes -= 1
                self.q_spread += float(self.agent.q.var()) if self._watch_q else 0.0
        return taken

"""Playing whole episodes side by side, with a policy that acts on a batch of observations."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Array, Floats
from varscape.data.episodes import Episode
from varscape.data.observation_space import ObservationColumns
from varscape.envs.control import CONTROL
from varscape.envs.spaces import Env
from varscape.envs.task import Task

Act = Callable[[Array], Array]  # from a batch of observations to a batch of actions
MOST_AT_ONCE = 20  # Gymnasium environments that are open together
SEEDS = 2**31  # any 32-bit integer holds these


def roll_out(task: Task, act: Act, n_episodes: int, rng: Generator) -> list[Episode]:
    if task.control:
        return _control(task, act, n_episodes, rng)
    with ExitStack() as stack:
        envs = [stack.enter_context(task.make()) for _ in range(min(n_episodes, MOST_AT_ONCE))]
        starts = range(0, n_episodes, len(envs))
        return [e for done in starts for e in _stepped(envs[: n_episodes - done], act, rng)]


def episode_returns(task: Task, act: Act, n_episodes: int, rng: Generator) -> Floats:
    return np.array([episode.rewards.sum() for episode in roll_out(task, act, n_episodes, rng)])


def _control(task: Task, act: Act, n_episodes: int, rng: Generator) -> list[Episode]:
    control = CONTROL[task.name]
    state = control.start(rng.random((n_episodes, len(control.start_low))))
    observations, rewards = [control.observe(state).astype(np.float32)], []
    actions: list[Array] = []
    lengths, ended = np.zeros(n_episodes, int), np.zeros(n_episodes, bool)
    while len(actions) < task.horizon and not ended.all():
        actions.append(act(np.asarray(observations[-1])))
        moved, reward, terminated = control.move(state, actions[-1])
        if task.reward_noise:
            reward = rng.normal(reward, control.noise_std(observations[-1], task.reward_noise))
        state = np.where(ended[:, None], state, moved)
        observations.append(control.observe(state).astype(np.float32))
        rewards.append(reward)
        lengths, ended = lengths + ~ended, ended | terminated
    seen, taken, paid = (np.stack(steps, 1) for steps in (observations, actions, rewards))
    return [
        Episode(seen[i, : n + 1], taken[i, :n], paid[i, :n], bool(ended[i]))
        for i, n in enumerate(lengths)
    ]


def _stepped(envs: list[Env], act: Act, rng: Generator) -> list[Episode]:
    row = ObservationColumns(envs[0].observation_space).row
    seen = [[row(env.reset(seed=int(rng.integers(SEEDS)))[0])] for env in envs]
    taken: list[list[Array]] = [[] for _ in envs]
    paid: list[list[float]] = [[] for _ in envs]
    endings: dict[int, bool] = {}
    while playing := [i for i in range(len(envs)) if i not in endings]:
        for i, action in zip(playing, act(np.array([seen[i][-1] for i in playing])), strict=True):
            observation, reward, terminated, truncated, _ = envs[i].step(action)
            seen[i].append(row(observation))
            taken[i].append(action)
            paid[i].append(float(reward))
            if terminated or truncated:
                endings[i] = bool(terminated)
    return [
        Episode(np.array(seen[i]), np.array(taken[i]), np.array(paid[i]), endings[i])
        for i in range(len(envs))
    ]

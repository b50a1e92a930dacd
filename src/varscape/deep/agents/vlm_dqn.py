"""VLM-DQN: deep Q-learning that explores by a learned map of reward noise.

a = argmax Q(s,a) + β·σ̂(s,a)/√n̂(s,a)
L_noise = ½·[log σ̂² + (r − μ̂)²/σ̂²]
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Tensor, namespace
from varscape.core.settings import NonNegative, Positive
from varscape.deep import counts, noise_model
from varscape.deep.agents import dqn
from varscape.deep.networks import Net, mean_and_log_variance
from varscape.deep.replay import Transition
from varscape.deep.runtime import Hyper
from varscape.deep.settings import Period


class Settings(dqn.Settings):
    beta: NonNegative = 1.0
    var_update_freq: Period = 2
    min_std: Positive = 0.01
    cell_width: Positive = 0.25


values = dqn.values


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return dqn.create(rng, h) | noise_model.create(rng, h)


def create_memory(rng: Generator, h: Hyper) -> dict[str, Tensor]:
    return counts.create_counts(rng, h.interface, h.cell_width)


def remember(memory: dict[str, Tensor], step: Transition, h: Hyper) -> dict[str, Tensor]:
    return counts.visited(memory, step.observation, step.action[0], h.interface)


def reward_std(nets: dict[str, Net], memory: Any, states: Tensor, h: Hyper) -> Tensor:
    xp = namespace(states)
    actions = xp.tile(xp.eye(h.n_actions, dtype=np.float32), (len(states), 1))
    states = xp.repeat(states, h.n_actions, 0)
    _, log_variance = mean_and_log_variance(nets["noise"], states, actions, h.min_std)
    return xp.exp(log_variance / 2).reshape(-1, h.n_actions)


def bonus(nets: dict[str, Net], memory: Any, observation: Tensor, h: Hyper) -> Tensor:
    std = reward_std(nets, memory, h.interface.features(observation[None]), h)[0]
    return h.beta * std / jnp.sqrt(1 + counts.visits(memory, observation, h.interface))


LOSSES = {"critic": dqn.critic_loss, "noise": noise_model.noise_loss}
TARGETS = ("critic",)
PERIODS = {"noise": "var_update_freq"}

"""VLM-DQN: deep Q-learning that explores by a learned map of reward noise.

a = argmax Q(s,a) + β·σ̂(s,a)/√n̂(s,a)
L_noise = ½·[log σ̂² + (r − μ̂)²/σ̂²]
"""

import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Tensor, namespace
from varscape.core.settings import NonNegative, Positive
from varscape.deep import counts, noise_model
from varscape.deep.agents import dqn
from varscape.deep.algorithm import ActInputs, Memory, OnlineAgent, Transition
from varscape.deep.exploration import epsilon_greedy
from varscape.deep.networks import Nets, mean_and_log_variance
from varscape.deep.settings import Period


class Settings(dqn.Settings, noise_model.Settings):
    beta: NonNegative = 1.0
    var_update_freq: Period = 2
    cell_width: Positive = 0.25


def create(rng: Generator, config: Settings) -> Nets:
    return dqn.create(rng, config) | noise_model.create(rng, config)


def create_memory(rng: Generator, config: Settings) -> Memory:
    return counts.create_counts(rng, config.interface, config.cell_width)


def remember(memory: Memory, step: Transition, config: Settings) -> Memory:
    return counts.visited(memory, step.observation, step.action[0], config.interface)


def reward_std(nets: Nets, memory: Memory, states: Tensor, config: Settings) -> Tensor:
    xp = namespace(states)
    actions = xp.tile(xp.eye(config.n_actions, dtype=np.float32), (len(states), 1))
    states = xp.repeat(states, config.n_actions, 0)
    _, log_variance = mean_and_log_variance(nets["noise"], states, actions, config.min_std)
    return xp.exp(log_variance / 2).reshape(-1, config.n_actions)


def explore(inputs: ActInputs[Settings]) -> Tensor:
    nets, memory, config = inputs.nets, inputs.memory, inputs.config
    visits = counts.visits(memory, inputs.observation, config.interface)
    bonus = config.beta * reward_std(nets, memory, inputs.state, config)[0] / jnp.sqrt(1 + visits)
    return epsilon_greedy(dqn.values(nets, memory, inputs.state, config)[0] + bonus, inputs)


AGENT = OnlineAgent(
    settings=Settings,
    create=create,
    losses={"critic": dqn.critic_loss, "noise": noise_model.noise_loss},
    targets=("critic",),
    periods=lambda config: {"noise": config.var_update_freq},
    explore=explore,
    values=dqn.values,
    create_memory=create_memory,
    remember=remember,
    reward_std=reward_std,
)

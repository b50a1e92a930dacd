"""Bootstrapped DQN with randomised priors (Osband, Aslanides and Cassirer 2018).

Q_k = f_k + β·p_k,  where each prior p_k is a fixed random network

Each episode follows one member, drawn at random. As in bsuite, every member sees every transition.
"""

import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.settings import Fraction, NonNegative, Positive, Probability
from varscape.deep.agents import dqn
from varscape.deep.algorithm import ActInputs, Losses, LossInputs, Memory, OnlineAgent, Transition
from varscape.deep.networks import Net, Nets, create_net, forward
from varscape.deep.settings import Members, Online, Period

TURNS = 1_009  # episodes, after which the order of members repeats


class Settings(Online):
    n_members: Members = 10
    prior_scale: NonNegative = 0.2
    huber_delta: Positive = 10.0
    final_rate_share: Probability = 1.0
    tau: Fraction = 1.0
    target_update_freq: Period = 4
    learning_starts: Period = 128


def _members(rng: Generator, config: Settings) -> Net:
    return create_net(rng, [config.n_inputs, *config.hidden, config.n_actions], config.n_members)


def create_memory(rng: Generator, config: Settings) -> Memory:
    """The priors' weights are scaled so that an input of unit length gives values near ±1."""
    prior = {name: x * (name[0] == "w") for name, x in _members(rng, config).items()}
    active = len(config.interface.categories) or config.n_inputs
    prior["w0"] = prior["w0"] * np.float32((config.n_inputs / active) ** 0.5)
    prior = {name: x * np.float32(6**0.5) for name, x in prior.items()}
    turns = rng.integers(config.n_members, size=TURNS, dtype=np.int32)
    return prior | {"turns": turns, "episodes": np.zeros((), np.int32)}


def remember(memory: Memory, step: Transition, config: Settings) -> Memory:
    return memory | {"episodes": memory["episodes"] + (step.terminated | step.truncated)}


def _each(net: Net, memory: Memory, states: Tensor, config: Settings) -> Tensor:
    """Members × rows × actions."""
    return forward(net, states) + config.prior_scale * forward(memory, states)


def values(nets: Nets, memory: Memory, states: Tensor, config: Settings) -> Tensor:
    return _each(nets["critic"], memory, states, config).mean(0)


def explore(inputs: ActInputs[Settings]) -> Tensor:
    memory = inputs.memory
    member = jnp.asarray(memory["turns"])[memory["episodes"] % TURNS]
    return _each(inputs.nets["critic"], memory, inputs.state, inputs.config)[member, 0].argmax()


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    batch, memory, config = inputs.batch, inputs.memory, inputs.config
    ahead = _each(inputs.targets["critic"], memory, batch.next_state, config).max(-1)
    q = _each(inputs.nets["critic"], memory, batch.state, config)
    target = batch.n_step_return + batch.discount * ahead
    return dqn.bellman_loss(q, batch.action, target, config.huber_delta)


AGENT = OnlineAgent(
    settings=Settings,
    create=lambda rng, config: {"critic": _members(rng, config)},
    losses={"critic": critic_loss},
    targets=("critic",),
    explore=explore,
    values=values,
    create_memory=create_memory,
    remember=remember,
)

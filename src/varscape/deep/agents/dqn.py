"""Deep Q-learning (Mnih et al. 2015).

L = Huber(Q(s,a) − [r + γ·max Q̄(s′,·)])
"""

import optax
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.settings import Positive
from varscape.deep.algorithm import ActInputs, Losses, LossInputs, Memory, OnlineAgent
from varscape.deep.exploration import epsilon_greedy
from varscape.deep.networks import Nets, create_net, forward, one_hot
from varscape.deep.settings import EpsilonGreedy


class Settings(EpsilonGreedy):
    huber_delta: Positive = 10.0


def create(rng: Generator, config: Settings) -> Nets:
    return {"critic": create_net(rng, [config.n_inputs, *config.hidden, config.n_actions])}


def values(nets: Nets, memory: Memory, states: Tensor, config: Settings) -> Tensor:
    return forward(nets["critic"], states)


def explore(inputs: ActInputs[Settings]) -> Tensor:
    return epsilon_greedy(values(inputs.nets, inputs.memory, inputs.state, inputs.config), inputs)


def bellman_loss(q: Tensor, action: Tensor, target: Tensor, delta: float = 1.0) -> Losses:
    """The Huber loss of the taken action's value."""
    taken = (q * one_hot(action, q.shape[-1])).sum(-1)
    return {"bellman": optax.huber_loss(taken, target, delta=delta).mean()}


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    batch = inputs.batch
    ahead = forward(inputs.targets["critic"], batch.next_state).max(-1)
    q = forward(inputs.nets["critic"], batch.state)
    target = batch.n_step_return + batch.discount * ahead
    return bellman_loss(q, batch.action, target, inputs.config.huber_delta)


AGENT = OnlineAgent(
    settings=Settings,
    create=create,
    losses={"critic": critic_loss},
    targets=("critic",),
    explore=explore,
    values=values,
)

"""A neural agent of your own: Double DQN (van Hasselt, Guez and Silver 2016).

L = (Q(s,a) − [r + γ·Q̄(s′, argmax Q(s′,·))])²
"""

from numpy.random import Generator

from varscape import neural
from varscape.neural import Nets, Tensor, forward


class Settings(neural.EpsilonGreedy):
    layer_norm: bool = False


def create(rng: Generator, config: Settings) -> Nets:
    sizes = [config.n_inputs, *config.hidden, config.n_actions]
    return {"critic": neural.create_net(rng, sizes, norm=config.layer_norm)}


def values(nets: Nets, memory: neural.Memory, states: Tensor, config: Settings) -> Tensor:
    return forward(nets["critic"], states)


def explore(inputs: neural.ActInputs[Settings]) -> Tensor:
    return neural.epsilon_greedy(forward(inputs.nets["critic"], inputs.state), inputs)


def critic_loss(inputs: neural.LossInputs[Settings]) -> neural.Losses:
    critic, batch = inputs.nets["critic"], inputs.batch
    best = forward(critic, batch.next_state).argmax(-1)[:, None]
    ahead = neural.values_of(inputs.targets["critic"], batch.next_state, best, continuous=False)
    taken = neural.values_of(critic, batch.state, batch.action, continuous=False)
    return {"bellman": neural.bellman(taken, ahead, batch)}


AGENT = neural.OnlineAgent(
    settings=Settings,
    create=create,
    losses={"critic": critic_loss},
    targets=("critic",),
    values=values,
    explore=explore,
)

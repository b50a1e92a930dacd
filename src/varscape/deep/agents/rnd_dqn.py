"""DQN with random network distillation (Burda, Edwards, Storkey and Klimov 2019).

a = argmax Q(s,a) + β·[e(s,a) + N(s,a)],    e = ‖f(s,a) − p(s,a)‖²

f learns to copy a fixed random network p, and so errs most on rare pairs. N is the value of the
errors ahead. With errors of states alone, as published, an untried action would earn no bonus.
"""

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.settings import NonNegative, Probability
from varscape.deep.agents import dqn
from varscape.deep.algorithm import ActInputs, Losses, LossInputs, Memory, OnlineAgent
from varscape.deep.exploration import epsilon_greedy
from varscape.deep.networks import Net, Nets, create_net, forward, one_hot
from varscape.deep.settings import EpsilonSchedule, Lookahead, Period

OUTPUTS = 16


class Settings(dqn.Settings):
    beta: NonNegative = 1.0
    epsilon: Probability | EpsilonSchedule = 0.01
    n_step: Lookahead = 1
    target_update_freq: Period = 20
    train_every: Period = 1
    learning_starts: Period = 128


def _copier(rng: Generator, config: Settings) -> Net:
    return create_net(rng, [config.n_inputs, config.hidden[0], OUTPUTS * config.n_actions])


def create(rng: Generator, config: Settings) -> Nets:
    novelty = dqn.create(rng, config)["critic"]
    return dqn.create(rng, config) | {"novelty": novelty, "copier": _copier(rng, config)}


def create_memory(rng: Generator, config: Settings) -> Memory:
    """p, scaled so that its outputs are near ±1."""
    fixed, active = _copier(rng, config), len(config.interface.categories) or config.n_inputs
    gains = {"w0": 6 * config.n_inputs / active, "w1": 3}
    return {name: x * np.float32(gains.get(name, 1) ** 0.5) for name, x in fixed.items()}


def _errors(nets: Nets, memory: Memory, states: Tensor) -> Tensor:
    """Rows × actions."""
    gaps = forward(nets["copier"], states) - forward(memory, states)
    return (gaps.reshape(len(states), -1, OUTPUTS) ** 2).mean(-1)


def explore(inputs: ActInputs[Settings]) -> Tensor:
    plain, ahead = (forward(inputs.nets[name], inputs.state) for name in ("critic", "novelty"))
    novelty = _errors(inputs.nets, inputs.memory, inputs.state) + ahead
    return epsilon_greedy(plain + inputs.config.beta * novelty, inputs)


def copier_loss(inputs: LossInputs[Settings]) -> Losses:
    taken = one_hot(inputs.batch.action, inputs.config.n_actions)
    return {"error": (_errors(inputs.nets, inputs.memory, inputs.batch.state) * taken).mean()}


def novelty_loss(inputs: LossInputs[Settings]) -> Losses:
    batch, config = inputs.batch, inputs.config
    errors = _errors(inputs.nets, inputs.memory, batch.next_state)
    target = batch.discount * (errors + forward(inputs.targets["novelty"], batch.next_state)).max(
        -1
    )
    q = forward(inputs.nets["novelty"], batch.state)
    return dqn.bellman_loss(q, batch.action, target, config.huber_delta)


AGENT = OnlineAgent(
    settings=Settings,
    create=create,
    losses={
        "critic": dqn.critic_loss,
        "novelty": novelty_loss,
        "copier": copier_loss,
    },
    targets=("critic", "novelty"),
    explore=explore,
    values=dqn.values,
    create_memory=create_memory,
)

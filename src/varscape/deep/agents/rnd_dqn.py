"""DQN with random network distillation (Burda, Edwards, Storkey and Klimov 2019).

a = argmax Q(s,a) + β·Q_i(s,a),    r_i = ‖f(s′) − p(s′)‖²

f learns to copy a fixed random network p, and so errs most on rare states. Q_i is their value.
"""

import jax
import numpy as np
import optax
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.settings import NonNegative, Probability
from varscape.deep.agents import dqn
from varscape.deep.algorithm import ActInputs, Losses, LossInputs, Memory, OnlineAgent
from varscape.deep.exploration import epsilon_greedy
from varscape.deep.networks import Net, Nets, create_net, forward, one_hot
from varscape.deep.settings import EpsilonSchedule, Lookahead, Period

OUTPUTS = 32


class Settings(dqn.Settings):
    beta: NonNegative = 1.0
    copy_every: Period = 20  # updates; novelty must outlast the time that its value takes to spread
    epsilon: Probability | EpsilonSchedule = 0.05
    n_step: Lookahead = 1
    target_update_freq: Period = 20
    train_every: Period = 1
    learning_starts: Period = 128


def _copier(rng: Generator, config: Settings) -> Net:
    return create_net(rng, [config.n_inputs, config.hidden[0], OUTPUTS])


def create(rng: Generator, config: Settings) -> Nets:
    novelty = dqn.create(rng, config)["critic"]
    return dqn.create(rng, config) | {"novelty": novelty, "copier": _copier(rng, config)}


def create_memory(rng: Generator, config: Settings) -> Memory:
    """p, scaled so that its outputs are near ±1."""
    fixed, active = _copier(rng, config), len(config.interface.categories) or config.n_inputs
    gains = {"w0": 6 * config.n_inputs / active, "w1": 3}
    return {name: x * np.float32(gains.get(name, 1) ** 0.5) for name, x in fixed.items()}


def explore(inputs: ActInputs[Settings]) -> Tensor:
    plain, novelty = (forward(inputs.nets[name], inputs.state) for name in ("critic", "novelty"))
    return epsilon_greedy(plain + inputs.config.beta * novelty, inputs)


def _errors(inputs: LossInputs[Settings]) -> Tensor:
    states = inputs.batch.next_state
    return ((forward(inputs.nets["copier"], states) - forward(inputs.memory, states)) ** 2).mean(-1)


def novelty_loss(inputs: LossInputs[Settings]) -> Losses:
    batch, config = inputs.batch, inputs.config
    ahead = forward(inputs.targets["novelty"], batch.next_state).max(-1)
    q = forward(inputs.nets["novelty"], batch.state) * one_hot(batch.action, config.n_actions)
    target = jax.lax.stop_gradient(_errors(inputs)) + batch.discount * ahead
    return {"bellman": optax.huber_loss(q.sum(-1), target, delta=config.huber_delta).mean()}


AGENT = OnlineAgent(
    settings=Settings,
    create=create,
    losses={
        "critic": dqn.critic_loss,
        "novelty": novelty_loss,
        "copier": lambda inputs: {"error": _errors(inputs).mean()},
    },
    targets=("critic", "novelty"),
    periods=lambda config: {"copier": config.copy_every},
    explore=explore,
    values=dqn.values,
    create_memory=create_memory,
)

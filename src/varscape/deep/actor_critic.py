"""What actor-critic learners are made from. Each part serves discrete and continuous actions."""

import jax
import jax.numpy as jnp
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.deep.acting import values_of
from varscape.deep.actors import action_values
from varscape.deep.agents import sac
from varscape.deep.algorithm import LossInputs
from varscape.deep.networks import Net, Nets, create_net, forward, one_hot
from varscape.deep.settings import Critics, Learning


def create_critics(rng: Generator, config: Critics) -> Net:
    inputs, outputs = config.n_inputs, config.n_actions
    if config.continuous:
        inputs, outputs = inputs + outputs, 1
    return create_net(rng, [inputs, *config.hidden, outputs], config.n_critics, config.layer_norm)


def create_actor(rng: Generator, config: Learning, gaussian: bool = False) -> Net:
    heads = 2 if gaussian and config.continuous else 1
    return create_net(rng, [config.n_inputs, *config.hidden, heads * config.n_actions])


def logged_values(critics: Net, inputs: LossInputs[Learning]) -> Tensor:
    """Q_k(s,a) for the logged actions."""
    return values_of(critics, inputs.batch.state, inputs.batch.action, inputs.config.continuous)


def logged_actions(inputs: LossInputs[Learning]) -> Tensor:
    """As vectors, which for discrete actions are one-hot."""
    action, config = inputs.batch.action, inputs.config
    return action if config.continuous else one_hot(action, config.n_actions)


def policy(actor: Net, states: Tensor, config: Learning) -> Tensor:
    """π(s): an action within ±1, or a softmax over discrete ones."""
    return (jnp.tanh if config.continuous else jax.nn.softmax)(forward(actor, states))


def policy_values(critics: Net, states: Tensor, pi: Tensor, config: Learning) -> Tensor:
    """Q_k(s,π(s)), which for discrete actions is Σπ·Q_k."""
    if config.continuous:
        return action_values(critics, states, pi)
    return (forward(critics, states) * pi).sum(-1)


def sampled_values(critics: Net, states: Tensor, actions: Tensor) -> Tensor:
    """Critics × draws × rows, for continuous actions given as draws × rows × dimensions."""
    draws, rows, _ = actions.shape
    flat = action_values(critics, jnp.tile(states, (draws, 1)), actions.reshape(draws * rows, -1))
    return flat.reshape(-1, draws, rows)


def uniform_actions(noise: Tensor) -> Tensor:
    """Uniform within ±1, from standard normal noise."""
    return jax.lax.erf(noise / 2**0.5)


def imitation(actor: Net, inputs: LossInputs[Learning]) -> Tensor:
    """For each row: the cross-entropy of a discrete action, or a continuous one's squared error."""
    if inputs.config.continuous:
        return distance(policy(actor, inputs.batch.state, inputs.config), inputs)
    log_chances = jax.nn.log_softmax(forward(actor, inputs.batch.state))
    return -(log_chances * logged_actions(inputs)).sum(-1)


def distance(pi: Tensor, inputs: LossInputs[Learning]) -> Tensor:
    """‖π(s) − a‖²."""
    return ((pi - logged_actions(inputs)) ** 2).sum(-1)


def create_soft_nets(rng: Generator, config: Critics, temperature: float) -> Nets:
    """Critics, and for continuous actions SAC's actor and temperature."""
    nets = {"critic": create_critics(rng, config)}
    if config.continuous:
        nets["actor"] = create_actor(rng, config, gaussian=True)
        nets["temperature"] = sac.create_temperature(temperature)
    return nets

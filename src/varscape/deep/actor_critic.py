"""What offline learners are made from. Each part serves discrete and continuous actions."""

import jax
import jax.numpy as jnp
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.deep.acting import values_of
from varscape.deep.actors import action_values
from varscape.deep.agents import sac
from varscape.deep.learner import LossInputs
from varscape.deep.networks import Net, create_net, forward, one_hot
from varscape.deep.runtime import Hyper
from varscape.deep.settings import Learning, Members


class Critics(Learning):
    n_critics: Members = 2
    layer_norm: bool = True


def create_critics(rng: Generator, h: Hyper) -> Net:
    inputs, outputs = (h.n_inputs + h.n_actions, 1) if h.continuous else (h.n_inputs, h.n_actions)
    return create_net(rng, [inputs, *h.hidden, outputs], h.n_critics, h.layer_norm)


def create_actor(rng: Generator, h: Hyper, gaussian: bool = False) -> Net:
    heads = 2 if gaussian and h.continuous else 1
    return create_net(rng, [h.n_inputs, *h.hidden, heads * h.n_actions])


def logged_values(critics: Net, inputs: LossInputs) -> Tensor:
    """Q_k(s,a) for the logged actions."""
    return values_of(critics, inputs.batch.state, inputs.batch.action, inputs.h)


def logged_actions(inputs: LossInputs) -> Tensor:
    """As vectors, which for discrete actions are one-hot."""
    action, h = inputs.batch.action, inputs.h
    return action if h.continuous else one_hot(action, h.n_actions)


def policy(actor: Net, states: Tensor, h: Hyper) -> Tensor:
    """π(s): an action within ±1, or a softmax over discrete ones."""
    return (jnp.tanh if h.continuous else jax.nn.softmax)(forward(actor, states))


def policy_values(critics: Net, states: Tensor, pi: Tensor, h: Hyper) -> Tensor:
    """Q_k(s,π(s)), which for discrete actions is Σπ·Q_k."""
    if h.continuous:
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


def imitation(actor: Net, inputs: LossInputs) -> Tensor:
    """For each row: the cross-entropy of a discrete action, or a continuous one's squared error."""
    if inputs.h.continuous:
        return distance(policy(actor, inputs.batch.state, inputs.h), inputs)
    return -(jax.nn.log_softmax(forward(actor, inputs.batch.state)) * logged_actions(inputs)).sum(
        -1
    )


def distance(pi: Tensor, inputs: LossInputs) -> Tensor:
    """‖π(s) − a‖²."""
    return ((pi - logged_actions(inputs)) ** 2).sum(-1)


def create_soft_nets(rng: Generator, h: Hyper) -> dict[str, Net]:
    """Critics, and for continuous actions SAC's actor and temperature."""
    nets = {"critic": create_critics(rng, h)}
    if h.continuous:
        nets |= {
            "actor": create_actor(rng, h, gaussian=True),
            "temperature": sac.create_temperature(h),
        }
    return nets

"""Distributional Q-learning on a fixed set of atoms (Bellemare, Dabney and Munos 2017).

L = cross-entropy from Z(s,a) to r + γ·Z̄(s′,a*), projected onto the atoms
"""

from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator

from varscape.core.arrays import Tensor, namespace
from varscape.core.settings import Count, Number
from varscape.deep.algorithm import ActInputs, Losses, LossInputs, Memory, OnlineAgent, Transition
from varscape.deep.exploration import epsilon_greedy
from varscape.deep.networks import Net, Nets, create_net, forward, one_hot
from varscape.deep.settings import EpsilonGreedy

NOISE_ALLOWANCE = 4  # standard deviations


class Settings(EpsilonGreedy):
    n_atoms: Annotated[Count, Field(ge=2, le=1_001)] = 51
    v_min: Number | None = None
    v_max: Number | None = None

    @model_validator(mode="after")
    def _has_support(self) -> "Settings":
        if self.v_min is None or self.v_max is None:
            if self.gamma == 1 or self.v_min != self.v_max:
                raise ValueError("v_min and v_max go together, and are needed where gamma is 1")
        elif self.v_min >= self.v_max:
            raise ValueError("v_min must be below v_max")
        return self


def create(rng: Generator, config: Settings) -> Nets:
    widths = [config.n_inputs, *config.hidden, config.n_actions * config.n_atoms]
    return {"critic": create_net(rng, widths)}


def create_memory(rng: Generator, config: Settings) -> Memory:
    """The support holds any return of a known task. Otherwise it starts empty, and widens."""
    low, high = config.v_min or 0.0, config.v_max or 0.0
    if config.v_min is None and (known := config.rewards):
        noise = NOISE_ALLOWANCE * known["std"] / (1 - config.gamma**2) ** 0.5
        low = min(known["low"] / (1 - config.gamma), known["last_low"]) - noise
        high = max(known["high"] / (1 - config.gamma), known["last_high"]) + noise
    return {"support": np.array([low, high], np.float32)}


def remember(memory: Memory, step: Transition, config: Settings) -> Memory:
    """An interval that holds every last reward, and r/(1 − γ) for the others, clips no target."""
    if config.v_min is not None:
        return memory
    fading = 1 if config.rewards else 1 - config.gamma * jnp.logical_not(step.terminated)
    reach = step.reward / fading
    low, high = memory["support"]
    return {"support": jnp.stack([jnp.minimum(low, reach), jnp.maximum(high, reach)])}


def atoms(memory: Memory, config: Settings) -> Tensor:
    low, high = memory["support"][:1], memory["support"][1:]
    width = namespace(memory["support"]).maximum(high - low, 1e-20)
    return low + width * np.linspace(0, 1, config.n_atoms, dtype=np.float32)


def chances(net: Net, states: Tensor, config: Settings) -> Tensor:
    logits = forward(net, states).reshape(len(states), config.n_actions, config.n_atoms)
    odds = namespace(logits).exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def values(nets: Nets, memory: Memory, states: Tensor, config: Settings) -> Tensor:
    return (chances(nets["critic"], states, config) * atoms(memory, config)).sum(-1)


def explore(inputs: ActInputs[Settings]) -> Tensor:
    return epsilon_greedy(values(inputs.nets, inputs.memory, inputs.state, inputs.config), inputs)


def project(places: Tensor, masses: Tensor, support: Tensor) -> Tensor:
    """Each mass is split between its two nearest atoms, so that its mean stays where it was."""
    last = len(support) - 1
    position = jnp.clip((places - support[0]) / (support[-1] - support[0]) * last, 0, last)
    nearness = jnp.maximum(1 - abs(position[..., None] - jnp.arange(last + 1.0)), 0)
    return jnp.einsum("...i,...ij->...j", masses, nearness)


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    batch, config = inputs.batch, inputs.config
    support = atoms(inputs.memory, config)
    ahead = chances(inputs.targets["critic"], batch.next_state, config)
    best = one_hot((ahead * support).sum(-1).argmax(-1)[:, None], config.n_actions)
    places = batch.n_step_return[:, None] + batch.discount[:, None] * support
    target = project(places, (ahead * best[..., None]).sum(1), support)
    logits = forward(inputs.nets["critic"], batch.state).reshape(ahead.shape)
    taken = (logits * one_hot(batch.action, config.n_actions)[..., None]).sum(1)
    return {"cross_entropy": -(target * jax.nn.log_softmax(taken)).sum(-1).mean()}


AGENT = OnlineAgent(
    settings=Settings,
    create=create,
    losses={"critic": critic_loss},
    targets=("critic",),
    explore=explore,
    values=values,
    create_memory=create_memory,
    remember=remember,
)

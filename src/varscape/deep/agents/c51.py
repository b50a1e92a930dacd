"""Distributional Q-learning on a fixed set of atoms (Bellemare, Dabney and Munos 2017).

L = cross-entropy from Z(s,a) to r + γ·Z̄(s′,a*), projected onto the atoms
"""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator

from varscape.core.arrays import Tensor, namespace
from varscape.core.settings import Count, Number
from varscape.deep.learner import Losses, LossInputs
from varscape.deep.networks import Net, create_net, forward, one_hot
from varscape.deep.replay import Transition
from varscape.deep.runtime import Hyper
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


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return {"critic": create_net(rng, [h.n_inputs, *h.hidden, h.n_actions * h.n_atoms])}


def create_memory(rng: Generator, h: Hyper) -> dict[str, Tensor]:
    """The support holds any return of a known task. Otherwise it starts empty, and widens."""
    low, high = (0.0, 0.0) if h.v_min is None else (h.v_min, h.v_max)
    if h.v_min is None and (known := h.rewards):
        noise = NOISE_ALLOWANCE * known["std"] / (1 - h.gamma**2) ** 0.5
        low = min(known["low"] / (1 - h.gamma), known["last_low"]) - noise
        high = max(known["high"] / (1 - h.gamma), known["last_high"]) + noise
    return {"support": np.array([low, high], np.float32)}


def remember(memory: dict[str, Tensor], step: Transition, h: Hyper) -> dict[str, Tensor]:
    """An interval that holds every last reward, and r/(1 − γ) for the others, clips no target."""
    if h.v_min is not None:
        return memory
    reach = step.reward / (1 if h.rewards else 1 - h.gamma * ~step.terminated)
    low, high = memory["support"]
    return {"support": jnp.stack([jnp.minimum(low, reach), jnp.maximum(high, reach)])}


def atoms(memory: dict[str, Tensor], h: Hyper) -> Tensor:
    low, high = memory["support"]
    width = namespace(memory["support"]).maximum(high - low, 1e-20)
    return low + width * np.linspace(0, 1, h.n_atoms, dtype=np.float32)


def chances(net: Net, states: Tensor, h: Hyper) -> Tensor:
    logits = forward(net, states).reshape(len(states), h.n_actions, h.n_atoms)
    odds = namespace(logits).exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def values(nets: dict[str, Net], memory: Any, states: Tensor, h: Hyper) -> Tensor:
    return (chances(nets["critic"], states, h) * atoms(memory, h)).sum(-1)


def project(places: Tensor, masses: Tensor, support: Tensor) -> Tensor:
    """Each mass is split between its two nearest atoms, so that its mean stays where it was."""
    last = len(support) - 1
    position = jnp.clip((places - support[0]) / (support[-1] - support[0]) * last, 0, last)
    nearness = jnp.maximum(1 - abs(position[..., None] - jnp.arange(last + 1.0)), 0)
    return jnp.einsum("...i,...ij->...j", masses, nearness)


def critic_loss(inputs: LossInputs) -> Losses:
    batch, h = inputs.batch, inputs.h
    support, ahead = atoms(inputs.memory, h), chances(inputs.targets["critic"], batch.next_state, h)
    best = one_hot((ahead * support).sum(-1).argmax(-1)[:, None], h.n_actions)
    places = batch.gain[:, None] + batch.discount[:, None] * support
    target = project(places, (ahead * best[..., None]).sum(1), support)
    logits = forward(inputs.nets["critic"], batch.state).reshape(ahead.shape)
    taken = (logits * one_hot(batch.action, h.n_actions)[..., None]).sum(1)
    return {"cross_entropy": -(target * jax.nn.log_softmax(taken)).sum(-1).mean()}


LOSSES = {"critic": critic_loss}
TARGETS = ("critic",)

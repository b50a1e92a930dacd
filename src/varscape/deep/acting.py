"""How any offline learner's networks choose, on NumPy or JAX arrays."""

from typing import Any

import numpy as np

from varscape.core.arrays import Tensor, namespace
from varscape.deep.actors import action_values
from varscape.deep.networks import Net, forward, one_hot


def cautious(values: Tensor, pessimism: Any) -> Tensor:
    """Over the critics: mean − κ·std, or without a κ their minimum."""
    if pessimism is None:
        return values.min(0)
    return values.mean(0) - pessimism * namespace(values).sqrt(values.var(0) + 1e-12)


def preferences(nets: dict[str, Net], states: Tensor, pessimism: Any) -> Tensor:
    """A score for each discrete action: the actor's where there is one, else the critics'."""
    if "actor" in nets:
        return forward(nets["actor"], states)
    return cautious(forward(nets["critic"], states), pessimism)


def best_action(nets: dict[str, Net], states: Tensor, h: Any) -> Tensor:
    """A column of action numbers, or continuous actions within ±1."""
    if h.continuous:
        return namespace(states).tanh(forward(nets["actor"], states)[:, : h.n_actions])
    scores = preferences(nets, states, getattr(h, "pessimism", None))
    return scores.argmax(-1)[:, None].astype(np.float32)


def values_of(critics: Net, states: Tensor, actions: Tensor, h: Any) -> Tensor:
    """Critics × rows."""
    if h.continuous:
        return action_values(critics, states, actions)
    return (forward(critics, states) * one_hot(actions, h.n_actions)).sum(-1)

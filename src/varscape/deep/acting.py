"""How any offline learner's networks choose, on NumPy or JAX arrays."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from varscape.core.arrays import Bools, Tensor, namespace
from varscape.deep.actors import action_values
from varscape.deep.networks import Net, Nets, forward, one_hot

if TYPE_CHECKING:  # acting needs no pydantic
    from varscape.deep.settings import Learning

LEAST_VARIANCE = 1e-12  # the root's slope at 0 is infinite


class Greedy(NamedTuple):
    """It follows the `actor` where there is one, and otherwise the `critic`."""

    nets: Nets
    dimensions: int  # of continuous actions, or 0
    pessimism: float | None

    @classmethod
    def of(cls, nets: Nets, config: "Learning") -> "Greedy":
        acting = "actor" if "actor" in nets or config.continuous else "critic"
        dimensions = config.n_actions * config.continuous
        return cls({acting: nets[acting]}, dimensions, getattr(config, "pessimism", None))

    def __call__(self, states: Tensor, allowed: Bools | None = None) -> Tensor:
        """Rows × 1 action numbers, or rows × dimensions within ±1."""
        scores = self.scores(states)
        if self.dimensions:
            return namespace(states).tanh(scores[:, : self.dimensions])
        scores = scores if allowed is None else np.where(allowed, scores, -np.inf)
        return scores.argmax(-1)[:, None].astype(np.float32)

    def scores(self, states: Tensor) -> Tensor:
        if "actor" in self.nets:
            return forward(self.nets["actor"], states)
        return cautious(forward(self.nets["critic"], states), self.pessimism)


def cautious(values: Tensor, pessimism: float | None) -> Tensor:
    """Over the critics, which come first: mean − κ·std, or without a κ their minimum."""
    if pessimism is None:
        return values.min(0)
    return values.mean(0) - pessimism * namespace(values).sqrt(values.var(0) + LEAST_VARIANCE)


def values_of(critics: Net, states: Tensor, actions: Tensor, continuous: bool) -> Tensor:
    """Critics × rows."""
    if continuous:
        return action_values(critics, states, actions)
    values = forward(critics, states)
    return (values * one_hot(actions, values.shape[-1])).sum(-1)

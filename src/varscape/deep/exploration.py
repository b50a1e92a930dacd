"""Ways of exploring that several agents share."""

import jax.numpy as jnp

from varscape.core.arrays import Tensor
from varscape.deep.algorithm import ActInputs
from varscape.deep.settings import EpsilonGreedy


def epsilon_greedy(scores: Tensor, inputs: ActInputs[EpsilonGreedy]) -> Tensor:
    """With chance ε a random action, and otherwise the one with the highest score."""
    start, end, steps = inputs.config.schedule
    epsilon = start + jnp.minimum(inputs.step / steps, 1) * (end - start)
    random = inputs.uniform * inputs.config.n_actions // 1
    return jnp.where(inputs.coin < epsilon, random, scores.argmax())

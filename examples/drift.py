"""An environment in JAX: keep a drifting point near the middle. Try `{name: examples/drift.py}`."""

import jax
import jax.numpy as jnp
from gymnasium.spaces import Discrete

import varscape


def build(*, wind: float = 0.1) -> varscape.JaxEnv:
    def step(place, action, key):
        place = place + 0.2 * (action - 1) + wind * jax.random.normal(key)
        return place, 1 - abs(place), abs(place) > 1

    return varscape.JaxEnv(
        start=lambda key: jax.random.uniform(key, minval=-0.5, maxval=0.5),
        step=step,
        observe=lambda place, key: jnp.stack([place]),
        action_space=Discrete(3),
        horizon=50,
    )

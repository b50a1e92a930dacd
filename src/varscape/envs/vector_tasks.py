"""Tasks that reward deep exploration, and whose states are seen only through vectors."""

import math
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Discrete
from pydantic import Field

from varscape.core.arrays import Tensor
from varscape.core.settings import Count, Index, NonNegative
from varscape.envs.control import cart_pole_rates
from varscape.envs.grid import AtLeastTwo
from varscape.envs.instances import instance_rng
from varscape.envs.jax_env import JaxEnv

Size = Annotated[AtLeastTwo, Field(le=200)]
Width = Annotated[Count, Field(le=1_000)]


def cart_pole_swing_up() -> JaxEnv[Tensor]:
    """The pole starts hanging, and only balancing it pays (Osband et al. 2020).

    A push costs 0.1. A step pays 1 while the pole is within 60° of upright and slow, and the cart
    is near the middle.
    """

    def start(key: jax.Array) -> Tensor:
        return jax.random.uniform(key, (4,), minval=-0.05, maxval=0.05).at[2].add(math.pi)

    def step(state: Tensor, action: Tensor, key: jax.Array) -> tuple[Tensor, Tensor, Tensor]:
        force = 10 * jnp.asarray(action) - 10
        state = jnp.add(state, cart_pole_rates(state, force) / 100)
        place, _, angle, spin = state
        is_up = (jnp.cos(angle) > 0.5) & (abs(spin) < 1) & (abs(place) < 1)
        return state, jnp.where(is_up, 1.0, 0.0) - abs(force) / 100, abs(place) > 3

    def observe(state: Tensor, key: jax.Array) -> Tensor:
        place, speed, angle, spin = state
        return jnp.stack([place / 3, speed / 3, jnp.sin(angle), jnp.cos(angle), spin])

    return JaxEnv(
        start=start,
        step=step,
        observe=observe,
        action_space=Discrete(3),
        horizon=1_000,
        best_return=852.0,  # the mean of a tuned controller, which the tests have
    )


def dense_deep_sea(
    *, size: Size = 20, width: Width = 32, noise: NonNegative = 0.2, instance: Index = 0
) -> JaxEnv[Tensor]:
    """`DeepSea`, where each cell is seen as its own random vector, with fresh noise each time."""
    rng = instance_rng(instance)
    right = rng.integers(2, size=(size, size))
    codes = rng.standard_normal((size + 1, size, width), np.float32)

    def step(state: Tensor, action: Tensor, key: jax.Array) -> tuple[Tensor, Tensor, Tensor]:
        row, column = state
        is_right = action == jnp.asarray(right)[row, column]
        reward = is_right * ((column == size - 1) - 0.01 / size)
        column = jnp.clip(column + 2 * is_right - 1, 0, size - 1)
        return jnp.stack([row + 1, column]), reward, row == size - 1

    def observe(state: Tensor, key: jax.Array) -> Tensor:
        return jnp.asarray(codes)[state[0], state[1]] + noise * jax.random.normal(key, (width,))

    return JaxEnv(
        start=lambda _: jnp.zeros(2, int),
        step=step,
        observe=observe,
        action_space=Discrete(2),
        horizon=size,
        best_return=0.99,
    )


def noisy_tv(*, size: Size = 12, channels: Width = 8, instance: Index = 0) -> JaxEnv[Tensor]:
    """A corridor whose far end pays 1, beside a television that shows pure noise.

    In each cell one action goes on, one goes back to the start, and one goes to the television,
    from which any action leads to itself or to the start. The agent sees its cell, and the screen.
    """
    roles = instance_rng(instance).permuted(np.tile(np.arange(3), (size + 1, 1)), axis=1)

    def step(state: Tensor, action: Tensor, key: jax.Array) -> tuple[Tensor, Tensor, Tensor]:
        role = jnp.asarray(roles)[state, action]
        is_done = (state == size - 1) & (role == 0)
        following = jnp.stack([(state + 1) % (size + 1), 0, size])[role]
        return jnp.where(is_done, 0, following), is_done * 1.0, is_done

    def observe(state: Tensor, key: jax.Array) -> Tensor:
        screen = (state == size) * jax.random.normal(key, (channels,))
        return jnp.append(jax.nn.one_hot(state, size + 1), screen)

    return JaxEnv(
        start=lambda _: jnp.zeros((), int),
        step=step,
        observe=observe,
        action_space=Discrete(3),
        horizon=2 * size,
        best_return=1.0,
    )

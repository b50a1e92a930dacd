"""Soft visit counts in a hash table.

A continuous observation falls in one cell of each of several random grids, and its count is their
mean, so near neighbours share visits. A discrete one has a cell of its own.
"""

import math

import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.envs.interface import Interface

GRIDS, GRID_AXES = 4, 4  # saved agents' tables depend on these three
SLOTS = 2**14
MOST_EXACT_SLOTS = 2**20
_MIXERS = np.array([0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F], np.uint32)


def create_counts(rng: Generator, interface: Interface, cell_width: float) -> dict[str, Tensor]:
    if interface.categories:
        slots = min(math.prod(interface.categories), MOST_EXACT_SLOTS)
        return {"visits": np.zeros((slots, interface.n_actions), np.float32)}
    axes = rng.standard_normal((interface.n_inputs, GRIDS, GRID_AXES))
    return {
        "visits": np.zeros((SLOTS, interface.n_actions), np.float32),
        "axes": (axes / np.linalg.norm(axes, axis=0) / cell_width).astype(np.float32),
        "offsets": rng.uniform(0, 1_000, (GRIDS, GRID_AXES)).astype(np.float32),
    }


def visits(counts: dict[str, Tensor], observation: Tensor, interface: Interface) -> Tensor:
    """Each action's count."""
    return counts["visits"][_slots(counts, observation, interface)].mean(0)


def visited(
    counts: dict[str, Tensor], observation: Tensor, action: Tensor, interface: Interface
) -> dict[str, Tensor]:
    slots = _slots(counts, observation, interface)
    return counts | {"visits": jnp.asarray(counts["visits"]).at[slots, action.astype(int)].add(1)}


def _slots(counts: dict[str, Tensor], observation: Tensor, interface: Interface) -> Tensor:
    if interface.categories:
        strides = np.cumprod([1, *interface.categories[:-1]]).astype(np.uint32)
        parts = (observation - jnp.array(interface.centre)).astype(np.uint32)
        return (parts * strides).sum(keepdims=True) % len(counts["visits"])
    place = jnp.tensordot(interface.features(observation), counts["axes"], 1) + counts["offsets"]
    return (jnp.floor(place).astype(int).astype(np.uint32) * _MIXERS).sum(-1) // (2**32 // SLOTS)

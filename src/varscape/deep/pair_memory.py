"""For each cell and action: its tries, its rewards' mean and noise, and where it has led."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Tensor, namespace
from varscape.deep import landmarks
from varscape.deep.algorithm import Memory, Transition
from varscape.envs.interface import Interface

SUCCESSORS = 4  # the latest cells that a pair has led to
NOISE_TRIES = 2  # for which the other pairs' noise counts beside a pair's own
SURE_ERRORS = 3.5  # the best of thousands of means may be so far off by chance
TRIES, MEAN, SQUARES, ENDINGS = range(4)


class Survey(NamedTuple):
    """Of all pairs. Extremes are those of mean rewards that noise cannot explain."""

    noise: Tensor  # the usual variance
    low: Tensor  # of the rewards after which an episode goes on
    high: Tensor
    last_low: Tensor  # of those that end one
    last_high: Tensor


def create(rng: Generator, interface: Interface) -> Memory:
    """Pair a·cells + c. A successor past the last cell is an ending, and at first each stays."""
    cells = landmarks.n_cells(interface)
    pairs = cells * interface.n_actions
    return landmarks.create(rng, interface) | {
        "pairs": np.zeros((ENDINGS + 1, pairs), np.float32),
        "successors": np.tile(np.arange(cells, dtype=np.int32), (SUCCESSORS, interface.n_actions)),
        "outcomes": np.zeros((pairs, landmarks.width(interface)), np.float32),  # the latest point
    }


def remember(memory: Memory, step: Transition, interface: Interface) -> tuple[Memory, Tensor]:
    """Also returns the cells before and after the step."""
    states = interface.features(jnp.stack([step.observation, step.next_observation]))
    here, there = landmarks.points_of(memory, states)
    memory, cells = landmarks.laid(memory, states, interface)
    ending = landmarks.n_cells(interface)
    pair = step.action[0].astype(int) * ending + cells[0]
    pairs, successors, outcomes = (
        jnp.asarray(memory[x]) for x in ("pairs", "successors", "outcomes")
    )
    tries, gap = pairs[TRIES, pair].astype(int), step.reward - pairs[MEAN, pair]
    memory = landmarks.measured(memory, here, there, cells[0], outcomes[pair], tries > 0)
    added = jnp.stack([1, gap / (tries + 1), gap**2 * tries / (tries + 1), step.terminated])
    # Until there are enough, each outcome fills a like share of the places.
    is_set = jnp.arange(SUCCESSORS) % jnp.minimum(tries + 1, SUCCESSORS) == tries % SUCCESSORS
    led = jnp.where(is_set, jnp.where(step.terminated, ending, cells[1]), successors[:, pair])
    return memory | {
        "pairs": pairs.at[:, pair].add(added),
        "successors": successors.at[:, pair].set(led),
        "outcomes": outcomes.at[pair].set(there),
    }, cells


def pairs_of(cells: Tensor, interface: Interface) -> Tensor:
    """Cells × actions."""
    return cells[:, None] + landmarks.n_cells(interface) * np.arange(interface.n_actions)


def noise(own: Tensor, usual: Tensor) -> Tensor:
    """The variance of each pair's reward."""
    repeats = namespace(own).maximum(own[TRIES] - 1, 0)
    return (own[SQUARES] + NOISE_TRIES * usual) / (repeats + NOISE_TRIES)


def surveyed(pairs: Tensor) -> Survey:
    tries, means = pairs[TRIES], pairs[MEAN]
    usual = (pairs[SQUARES] / jnp.maximum(tries - 1, 1)).sum() / jnp.maximum((tries > 1).sum(), 1)
    doubt = SURE_ERRORS * jnp.sqrt(noise(pairs, usual) / jnp.maximum(tries, 1))
    ends, extremes = 2 * pairs[ENDINGS] > tries, []
    for among in (~ends & (tries > 0), ends):
        centre = (means * among).sum() / jnp.maximum(among.sum(), 1)
        extremes.append(jnp.where(among, jnp.minimum(means + doubt, centre), centre).min())
        extremes.append(jnp.where(among, jnp.maximum(means - doubt, centre), centre).max())
    return Survey(usual, *extremes)

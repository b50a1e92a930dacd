"""For each cell and action: its tries, its rewards' mean and noise, and its latest transitions.

Batches draw every tried pair alike, so that a rare one is learned as soon as a common one.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Tensor, namespace
from varscape.core.rows import SCALAR, RowLayout
from varscape.deep import landmarks
from varscape.deep.algorithm import Batch, Memory, Transition
from varscape.envs.interface import Interface

KEPT, SUCCESSORS = 8, 4  # of each pair: its latest transitions, and the cells that they led to
NOISE_TRIES = 2  # for which the other pairs' noise counts beside a pair's own
SURE_ERRORS = 3.5  # the best of thousands of means may be so far off by chance
TRIES, MEAN, SQUARES, ENDINGS, KEPT_SUM = range(5)


class Survey(NamedTuple):
    """Of all pairs. Extremes are those of mean rewards that noise cannot explain."""

    noise: Tensor  # the usual variance
    low: Tensor  # of the rewards after which an episode goes on
    high: Tensor
    last_low: Tensor  # of those that end one
    last_high: Tensor


def create(rng: Generator, interface: Interface) -> Memory:
    """Pair a·cells + c. A successor past the last cell is an ending."""
    pairs = landmarks.n_cells(interface) * interface.n_actions
    return landmarks.create(rng, interface) | {
        "pairs": np.zeros((KEPT_SUM + 1, pairs), np.float32),
        "successors": np.full((SUCCESSORS, pairs), landmarks.n_cells(interface), np.int32),
        "kept": np.zeros((pairs * KEPT, _layout(interface).width), np.float32),
        "tried": np.zeros(pairs + 2, np.int32),  # their number, then each in turn
    }


def remember(memory: Memory, step: Transition, interface: Interface) -> Memory:
    states = interface.features(jnp.stack([step.observation, step.next_observation]))
    here, there = landmarks.points_of(memory, states)
    memory, (cell, next_cell) = landmarks.laid(memory, states, interface)
    n_cells, layout = landmarks.n_cells(interface), _layout(interface)
    pair = step.action[0].astype(int) * n_cells + cell
    pairs, successors, kept, tried = (
        jnp.asarray(memory[x]) for x in ("pairs", "successors", "kept", "tried")
    )
    own = pairs[:, pair]
    tries, gap = own[TRIES].astype(int), step.reward - own[MEAN]
    place, last = (pair * KEPT + (tries - back) % KEPT for back in (0, 1))
    memory = landmarks.measured(
        memory, here, there, cell, layout.unpack(kept[last])["there"], tries > 0
    )
    replaced = layout.unpack(kept[place])["reward"]
    moments = [1, gap / (tries + 1), gap**2 * tries / (tries + 1)]
    own += jnp.stack([*moments, step.terminated, step.reward - replaced])
    # Until there are enough, each outcome fills an equal share of the places.
    is_set = jnp.arange(SUCCESSORS) % jnp.minimum(tries + 1, SUCCESSORS) == tries % SUCCESSORS
    led = jnp.where(is_set, jnp.where(step.terminated, n_cells, next_cell), successors[:, pair])
    row = layout.pack(here=here, there=there, reward=step.reward, ended=step.terminated)
    return memory | {
        "pairs": pairs.at[:, pair].set(own),
        "successors": successors.at[:, pair].set(led),
        "kept": kept.at[place].set(row),
        "tried": tried.at[tried[0] + 1].set(pair).at[0].add(tries == 0),
    }


def recall(memory: Memory, picks: Tensor, interface: Interface) -> Batch:
    """A pair's kept rewards are moved so that their mean is that of all its rewards."""
    count = memory["tried"][0]
    pair = memory["tried"][1 + picks % count]
    own = memory["pairs"][:, pair]
    held = jnp.minimum(own[TRIES], KEPT)
    rows = _layout(interface).unpack(
        memory["kept"][pair * KEPT + picks // count % held.astype(int)]
    )
    reward = rows["reward"] + own[MEAN] - own[KEPT_SUM] / held
    here, there = (landmarks.standardised(memory, rows[x]) for x in ("here", "there"))
    action = pair // landmarks.n_cells(interface)
    return Batch(here, action[:, None], reward, reward, 1 - rows["ended"], there)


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


def _layout(interface: Interface) -> RowLayout:
    width = landmarks.width(interface)
    return RowLayout().plus(here=width, there=width, reward=SCALAR, ended=SCALAR)

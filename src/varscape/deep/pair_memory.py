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
from varscape.deep.runtime import repeat_if
from varscape.envs.interface import Interface

KEPT = 8  # transitions of each pair
NOISE_TRIES = 2  # for which the other pairs' noise counts beside a pair's own
SURE_ERRORS = 3.5  # the best of thousands of means may be so far off by chance
SURVEY_EVERY = 32  # steps
TRIES, MEAN, SQUARES, ENDINGS, REWARDS = range(5)  # the last is the first of the kept rewards


class Survey(NamedTuple):
    """Of all pairs. Extremes are those of mean rewards that noise cannot explain."""

    noise: Tensor  # the usual variance
    low: Tensor  # of the rewards after which an episode goes on
    high: Tensor
    last_low: Tensor  # of those that end one
    last_high: Tensor


def create(rng: Generator, interface: Interface) -> Memory:
    pairs = landmarks.n_cells(interface) * interface.n_actions
    return landmarks.create(rng, interface) | {
        "pairs": np.zeros((pairs, REWARDS + KEPT), np.float32),
        "kept": np.zeros((pairs * KEPT, _layout(interface).width), np.float32),
        "tried": np.zeros(pairs + 2, np.int32),  # their number, then each in turn
        "survey": np.zeros(len(Survey._fields), np.float32),
    }


def remember(memory: Memory, step: Transition, interface: Interface) -> Memory:
    states = interface.features(jnp.stack([step.observation, step.next_observation]))
    here, there = landmarks.points_of(memory, states)
    memory, cell = landmarks.laid(memory, states[0], interface)
    memory, next_cell = landmarks.laid(memory, states[1], interface)
    pair, layout = cell * interface.n_actions + step.action[0].astype(int), _layout(interface)
    pairs, kept, tried = (jnp.asarray(memory[x]) for x in ("pairs", "kept", "tried"))
    own = pairs[pair]
    tries, gap = own[TRIES], step.reward - own[MEAN]
    place, last = ((tries.astype(int) - back) % KEPT for back in (0, 1))
    earlier = layout.unpack(kept[pair * KEPT + last])["there"]
    memory = landmarks.measured(memory, here, there, earlier, tries > 0)
    added = jnp.stack([1, gap / (tries + 1), gap**2 * tries / (tries + 1), step.terminated])
    own = own.at[:REWARDS].add(added).at[REWARDS + place].set(step.reward)
    row = layout.pack(here=here, there=there, next_cell=next_cell, ended=step.terminated)
    pairs, kept = pairs.at[pair].set(own), kept.at[pair * KEPT + place].set(row)
    tried = tried.at[tried[0] + 1].set(pair).at[0].add(tries == 0)
    is_due = memory["laid"][1] % SURVEY_EVERY == 0
    found = repeat_if(is_due, lambda _: jnp.stack(_surveyed(pairs)), jnp.asarray(memory["survey"]))
    return memory | {"pairs": pairs, "kept": kept, "tried": tried, "survey": found}


def recall(memory: Memory, picks: Tensor, interface: Interface) -> Batch:
    """A pair's kept rewards are moved so that their mean is that of all its rewards."""
    count = memory["tried"][0]
    pair = memory["tried"][1 + picks % count]
    own = memory["pairs"][pair]
    held = jnp.minimum(own[:, TRIES], KEPT)
    place = picks // count % held.astype(int)
    rows = _layout(interface).unpack(memory["kept"][pair * KEPT + place])
    rewards = own[:, REWARDS:]
    reward = (rewards * (place[:, None] == jnp.arange(KEPT))).sum(1)
    reward += own[:, MEAN] - rewards.sum(1) / held
    here, there = (landmarks.standardised(memory, rows[x]) for x in ("here", "there"))
    cell, action = jnp.divmod(pair, interface.n_actions)
    extra = {"cell": cell, "next_cell": rows["next_cell"].astype(int), "own": own}
    return Batch(here, action[:, None], reward, reward, 1 - rows["ended"], there, extra)


def of_cells(memory: Memory, cells: Tensor, n_actions: int) -> Tensor:
    """Cells × actions × their statistics."""
    return memory["pairs"].reshape(-1, n_actions, REWARDS + KEPT)[cells]


def noise(own: Tensor, usual: Tensor) -> Tensor:
    """The variance of each pair's reward."""
    repeats = namespace(own).maximum(own[..., TRIES] - 1, 0)
    return (own[..., SQUARES] + NOISE_TRIES * usual) / (repeats + NOISE_TRIES)


def survey(memory: Memory) -> Survey:
    return Survey(*memory["survey"])


def _surveyed(pairs: Tensor) -> Survey:
    tries, means = pairs[:, TRIES], pairs[:, MEAN]
    usual = (pairs[:, SQUARES] / jnp.maximum(tries - 1, 1)).sum() / jnp.maximum(
        (tries > 1).sum(), 1
    )
    doubt = SURE_ERRORS * jnp.sqrt(noise(pairs, usual) / jnp.maximum(tries, 1))
    ends, extremes = 2 * pairs[:, ENDINGS] > tries, []
    for among in (~ends & (tries > 0), ends):
        centre = (means * among).sum() / jnp.maximum(among.sum(), 1)
        extremes.append(jnp.where(among, jnp.minimum(means + doubt, centre), centre).min())
        extremes.append(jnp.where(among, jnp.maximum(means - doubt, centre), centre).max())
    return Survey(usual, *extremes)


def _layout(interface: Interface) -> RowLayout:
    width = landmarks.width(interface)
    return RowLayout().plus(here=width, there=width, next_cell=SCALAR, ended=SCALAR)

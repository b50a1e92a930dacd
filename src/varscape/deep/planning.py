"""Plain and optimistic values of cells, backed up through the cells that each action has led to.

Q⁺(c,a) = max(Q + b, r + γ·E max Q⁺(c′,·)),    b = (V⁺ − Q)/(1 + n)³ + κ·σ/√(1 + n)

Of the ignorance b, the first part is the chance that a pair with n tries is not what it seems, and
the second is the error of its mean reward. V⁺ is a little more than the rewards seen allow. Where
cells blur the states, their neighbours say more, and it is only that little more than Q.
"""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from varscape.core.arrays import Tensor, namespace
from varscape.deep import landmarks, pair_memory
from varscape.deep.algorithm import Memory
from varscape.deep.pair_memory import MEAN, TRIES
from varscape.deep.runtime import repeat_if
from varscape.deep.settings import Online

# These are heuristics, tuned on other seeds than those of the study `deep-explore`.
POWER, KAPPA = 3, 2.0
REACH = 2.0  # spreads of the mean rewards, by which an unseen one may pass the best
FLOOR = 0.3  # of the unit of values: the least by which V⁺ passes the best
LONGEST_HORIZON = 1_000
SWEPT = 256  # cells a step, the latest first
SURVEY_EVERY = 64  # steps
UNIT, BEST, EXCESS, SHARPNESS, NOISE = range(5)


class Settings(Online):
    propagate: bool = True
    noise: Literal["own", "pooled"] = "own"


def create(config: Settings) -> Memory:
    """The last of the values is an ending's."""
    values = np.zeros((2, landmarks.n_cells(config.interface) + 1), np.float32)
    return {"scales": np.array([1, 0, FLOOR, 1, 0], np.float32), "values": values}


def advanced(memory: Memory, cells: Tensor, config: Settings) -> Memory:
    """After a step between two cells. A new one starts from the value of the one before it."""

    def rescaled(_: Tensor) -> Tensor:
        return _scales(pair_memory.surveyed(memory["pairs"]), landmarks.blur(memory), config)

    laid, steps = memory["laid"]
    is_due = (steps % SURVEY_EVERY == 0) | (steps < SURVEY_EVERY)
    memory = memory | {"scales": repeat_if(is_due, rescaled, memory["scales"])}
    n_cells = landmarks.n_cells(config.interface)
    size, used = min(SWEPT, n_cells), laid if "landmarks" in memory else n_cells
    first = jnp.minimum(-steps % ((used + size - 1) // size) * size, n_cells - size)
    own, led = (
        jax.lax.dynamic_slice_in_dim(
            memory[x].reshape(-1, config.n_actions, n_cells), first, size, 2
        )
        for x in ("pairs", "successors")
    )
    is_met = memory["pairs"][TRIES, pair_memory.pairs_of(cells[1:], config.interface)].any()
    values = jnp.asarray(memory["values"])
    values = values.at[:, cells[1]].set(values[:, jnp.where(is_met, cells[1], cells[0])])
    plain, hoped = backed_up(memory | {"values": values}, own, led, config)
    earlier = jax.lax.dynamic_slice_in_dim(values[0], first, size)
    plain = jnp.where(own[TRIES] > 0, plain, -np.inf).max(0)
    found = jnp.stack([jnp.where(plain > -np.inf, plain, earlier), hoped.max(0)])
    return memory | {"values": jax.lax.dynamic_update_slice(values, found, (0, first))}


def backed_up(memory: Memory, own: Tensor, led: Tensor, config: Settings) -> tuple[Tensor, Tensor]:
    """Q and Q⁺ of pairs, from their `own` statistics and the cells that they `led` to."""
    xp, scales = namespace(own), memory["scales"]
    plain, later = (
        own[MEAN] + config.gamma * xp.take(x, led, mode="clip").mean(0) for x in memory["values"]
    )
    room = scales[EXCESS] + scales[SHARPNESS] * xp.maximum(scales[BEST] - plain, 0)
    error = xp.sqrt(noise(own, scales, config) / (1 + own[TRIES]))
    hoped = plain + room / (1 + own[TRIES]) ** POWER + KAPPA * error
    return plain, xp.where((own[TRIES] > 0) & config.propagate, xp.maximum(hoped, later), hoped)


def noise(own: Tensor, scales: Tensor, config: Settings) -> Tensor:
    is_own = config.noise == "own"
    return pair_memory.noise(own, scales[NOISE]) if is_own else scales[NOISE] + 0 * own[TRIES]


def _scales(seen: pair_memory.Survey, blur: Tensor, config: Settings) -> Tensor:
    horizon = 1 / jnp.maximum(1 - config.gamma, 1 / LONGEST_HORIZON)
    step = jnp.maximum(seen.high, -seen.low) * horizon**0.5
    unit = jnp.stack([step, seen.noise**0.5, seen.last_high, -seen.last_low]).max()
    unit = jnp.where(unit > 0, unit, 1)
    best = jnp.maximum(seen.last_high, 0) + jnp.maximum(seen.high, 0) * horizon
    excess = REACH * (seen.high - seen.low) * horizon + FLOOR * unit
    return jnp.stack([unit, best, excess, 1 - blur, seen.noise])

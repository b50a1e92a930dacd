"""Environments that reward deep exploration, and random ones."""

from typing import Annotated

import numpy as np
from pydantic import Field

from varscape.core.errors import InputError
from varscape.core.settings import Count, Index, NonNegative, Probability
from varscape.envs.grid import AtLeastTwo, Horizon
from varscape.envs.instances import instance_rng, log_uniform
from varscape.envs.mdp import MAX_PAIRS, FiniteMDP, Outcome, check_size

MAX_OUTCOMES = 4 * MAX_PAIRS  # as many as the largest slippery grid has


def deep_sea(
    *,
    size: AtLeastTwo = 14,
    stochastic: bool = False,
    max_steps: Horizon | None = None,
    instance: Index | None = None,
) -> FiniteMDP:
    """Only `size` moves to the right in a row find the treasure (Osband et al. 2020).

    Each step sinks one row. Moving right costs 0.01/size, the treasure pays 1, and which action
    moves right is drawn for each cell. If `stochastic`, that move fails with chance 1/size, and
    both bottom corners add N(0, 1).
    """
    check_size(size**2, 2)
    states = np.arange(size**2)
    row, column = np.divmod(states, size)
    right = instance_rng(instance).integers(2, size=len(states))
    ends, below = row == size - 1, np.minimum(row + 1, size - 1) * size
    paid = (states == states[-1]) - 0.01 / size
    fails, std = stochastic / size, 1.0 * (stochastic & ends & (column % (size - 1) == 0))
    further = below + np.minimum(column + 1, size - 1)
    outcomes = [
        Outcome(states, right, further, 1 - fails, paid, std, ends),
        Outcome(states, right, below + column, fails, paid, std, ends),
        Outcome(states, 1 - right, below + np.maximum(column - 1, 0), 1.0, 0.0, std, ends),
    ]
    return FiniteMDP(len(states), 2, outcomes, 0, max_steps or size)


def chain(*, n_states: AtLeastTwo = 20, max_steps: Horizon | None = None) -> FiniteMDP:
    """A noisy reward at the far end, and mere noise at the start (Osband and Van Roy 2017).

    A move to the right slips to the left with chance 1/n_states. Right at the far end pays
    N(1, 1), and left at the start N(0, 1). An episode is just long enough to be paid once.
    """
    check_size(n_states, 2)
    states, slips = np.arange(n_states), 1 / n_states
    left, right = np.maximum(states - 1, 0), np.minimum(states + 1, n_states - 1)
    is_last = 1.0 * (states == n_states - 1)
    outcomes = [
        Outcome(states, 0, left, 1.0, 0.0, 1.0 * (states == 0)),
        Outcome(states, 1, right, 1 - slips, is_last, is_last),
        Outcome(states, 1, left, slips, is_last, is_last),
    ]
    return FiniteMDP(n_states, 2, outcomes, 0, max_steps or n_states)


def six_arms(*, max_steps: Horizon = 100) -> FiniteMDP:
    """The harder a room is to reach from the hub, the more it pays (Strehl and Littman 2008).

    In a room, one action stays and the others lead back. In the first, all but one stay.
    """
    arms = np.arange(6)
    chances = np.array([1, 0.15, 0.1, 0.05, 0.03, 0.01])
    pay, rooms = np.array([50, 133, 300, 800, 1_660, 6_000])[:, None], arms[:, None] + 1
    stays = np.vstack([arms != 4, np.eye(6, dtype=bool)[1:]])
    outcomes = [
        Outcome(0, arms, arms + 1, chances),
        Outcome(0, arms, 0, 1 - chances),
        Outcome(rooms, arms, rooms * stays, 1.0, pay * stays),
    ]
    return FiniteMDP(7, 6, outcomes, 0, max_steps)


def river_swim(*, n_states: AtLeastTwo = 6, max_steps: Horizon = 20) -> FiniteMDP:
    """Swim upstream to a large reward, or drift to a small one (Strehl and Littman 2008).

    Drifting at the first state pays 0.005. Holding on at the last pays 1.
    """
    check_size(n_states, 2)
    states, last = np.arange(n_states), n_states - 1
    up = np.select([states == 0, states == last], [0.6, 0.0], 0.35)
    down = np.select([states == 0, states == last], [0.0, 0.4], 0.05)
    outcomes = [
        Outcome(states, 0, np.maximum(states - 1, 0), 1.0, 0.005 * (states == 0)),
        Outcome(states, 1, np.minimum(states + 1, last), up),
        Outcome(states, 1, states, 1 - up - down, 1.0 * (states == last)),
        Outcome(states, 1, np.maximum(states - 1, 0), down),
    ]
    return FiniteMDP(n_states, 2, outcomes, 0, max_steps)


def random_mdp(
    *,
    n_states: Count = 30,
    n_actions: Count = 4,
    n_successors: Annotated[Count, Field(le=1_000)] = 3,
    noise: NonNegative = 1.0,
    end_probability: Probability = 0.0,
    max_steps: Horizon = 50,
    instance: Index | None = None,
) -> FiniteMDP:
    """Random successors, mean rewards from N(0, 1), and σ log-uniform in 0.1–3 times `noise`."""
    check_size(n_states, n_actions)
    if n_states * n_actions * n_successors > MAX_OUTCOMES:
        raise InputError(f"That many successors is past the limit of {MAX_OUTCOMES:,} outcomes.")
    rng, pairs = instance_rng(instance), (n_states, n_actions, 1)
    states, actions, _ = np.indices(pairs)
    successors = rng.integers(n_states, size=(n_states, n_actions, n_successors))
    chances = rng.dirichlet(np.ones(n_successors), pairs[:2])
    mean, std = rng.normal(size=pairs), noise * log_uniform(rng, 0.1, 3, *pairs)
    outcomes = [
        Outcome(states, actions, successors, chances * (1 - end_probability), mean, std),
        Outcome(states, actions, states, end_probability, mean, std, True),
    ]
    return FiniteMDP(n_states, n_actions, outcomes, 0, max_steps)

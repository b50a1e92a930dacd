"""Movement on a grid, shared by all gridworlds."""

from typing import Annotated

import numpy as np
from pydantic import Field

from varscape.core.arrays import Array, Ints
from varscape.core.settings import Count
from varscape.envs.mdp import MAX_HORIZON, FiniteMDP, Layout, Outcome

Horizon = Annotated[Count, Field(le=MAX_HORIZON)]
GridSize = Annotated[Count, Field(ge=2)]
STEPS = {"U": (-1, 0), "R": (0, 1), "D": (1, 0), "L": (0, -1)}


def letters(layout: Layout) -> Array:
    """Each state's letter."""
    return np.array(list("".join(layout.rows)))


def draw(size: int, marks: dict[tuple[int, int], str], key: dict[str, str] | None = None) -> Layout:
    """An open square with a few marked cells."""
    rows = [["."] * size for _ in range(size)]
    for (row, column), letter in marks.items():
        rows[row][column] = letter
    return Layout(tuple(map("".join, rows)), key=key or {})


def moves(layout: Layout) -> Ints:
    """The cell that each direction leads to from each cell. Edges and walls (#) block."""
    height, width = len(layout.rows), len(layout.rows[0])
    states = np.arange(height * width)[:, None]
    steps = np.array([STEPS[direction] for direction in layout.directions])
    rows = np.clip(states // width + steps[:, 0], 0, height - 1)
    columns = np.clip(states % width + steps[:, 1], 0, width - 1)
    entered = rows * width + columns
    return np.where(letters(layout)[entered] == "#", states, entered)


def slipping(success_probability: float) -> Array:
    """P(direction | action), with failures spread evenly over the other three directions."""
    return np.where(np.eye(4, dtype=bool), success_probability, (1 - success_probability) / 3)


def grid_mdp(
    layout: Layout,
    entered: Ints,
    reward_mean: Array,
    reward_std: Array,
    ends: Array,
    slip: Array,
    horizon: int,
) -> FiniteMDP:
    """`entered` and the rewards are given per cell and direction; `ends` marks terminal cells."""
    states = np.arange(len(entered))
    # A terminal cell leads to itself and pays nothing, so that its value is 0.
    entered = np.where(ends[:, None], states[:, None], entered)
    mean, std = (np.where(ends[:, None], 0.0, table) for table in (reward_mean, reward_std))
    outcomes = [
        Outcome(
            states,
            action,
            entered[:, way],
            slip[action, way],
            mean[:, way],
            std[:, way],
            ends[entered[:, way]],
        )
        for action, way in np.argwhere(slip > 0)
    ]
    start = letters(layout) == "S"
    return FiniteMDP(len(states), 4, outcomes, start / start.sum(), horizon, layout)

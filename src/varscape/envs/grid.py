"""Movement on a grid, shared by all gridworlds."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from varscape.core.arrays import Floats, Ints
from varscape.core.settings import Count
from varscape.envs.mdp import MAX_HORIZON, FiniteMDP, Layout, Outcome, check_size

Horizon = Annotated[Count, Field(le=MAX_HORIZON)]
AtLeastTwo = Annotated[Count, Field(ge=2)]
STEPS = {"U": (-1, 0), "R": (0, 1), "D": (1, 0), "L": (0, -1)}


def letters(layout: Layout) -> NDArray[np.str_]:
    """Each state's letter."""
    return np.array(list("".join(layout.rows)))


def draw(size: int, marks: dict[tuple[int, int], str], key: dict[str, str] | None = None) -> Layout:
    """An open square with a few marked cells."""
    check_size(size**2, len(STEPS))
    rows = [["."] * size for _ in range(size)]
    for (row, column), letter in marks.items():
        rows[row][column] = letter
    return Layout(tuple(map("".join, rows)), key=key or {})


def moves(layout: Layout) -> Ints:
    """Where each move leads, as cells × directions. Edges and walls (#) block."""
    height, width = len(layout.rows), len(layout.rows[0])
    states = np.arange(height * width)[:, None]
    steps = np.array([STEPS[direction] for direction in layout.directions])
    rows = np.clip(states // width + steps[:, 0], 0, height - 1)
    columns = np.clip(states % width + steps[:, 1], 0, width - 1)
    entered = rows * width + columns
    return np.where(letters(layout)[entered] == "#", states, entered)


def slipping(success_probability: float) -> Floats:
    """P(direction | action), with failures spread evenly over the other directions."""
    failure = (1 - success_probability) / (len(STEPS) - 1)
    return np.where(np.eye(len(STEPS), dtype=bool), success_probability, failure)


def grid_mdp(
    layout: Layout, entered: Ints, mean: Floats, slip: Floats, horizon: int, std: ArrayLike = 0.0
) -> FiniteMDP:
    """`entered`, and the reward's `mean` and `std`, are cells × directions.

    Goals (G) and holes (H) end an episode. So do walls, which nothing enters.
    """
    cells, (action, way) = letters(layout), np.nonzero(slip)
    states, ends = np.arange(len(cells))[:, None], np.isin(cells, ["G", "H", "#"])
    # A terminal cell leads to itself and pays nothing, so that its value is 0.
    stays = np.broadcast_to(ends[:, None], entered.shape)
    entered = np.where(stays, states, entered)[:, way]
    mean, std = (np.where(stays, 0.0, table)[:, way] for table in (mean, std))
    outcomes = Outcome(states, action, entered, slip[action, way], mean, std, ends[entered])
    start = cells == "S"
    return FiniteMDP(len(cells), len(STEPS), [outcomes], start / start.sum(), horizon, layout)

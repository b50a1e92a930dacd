"""Small gridworlds from the literature on SARSA."""

from typing import Annotated

import numpy as np
from pydantic import Field

from varscape.core.settings import Count, Probability
from varscape.envs import grid
from varscape.envs.mdp import FiniteMDP, Layout


def gridworld(
    *,
    grid_size: Annotated[Count, Field(ge=5)] = 10,
    success_probability: Probability = 1.0,
    max_steps: grid.Horizon = 10_000,
) -> FiniteMDP:
    """−1 a step, with a goal, a pit and a bonus cell near the start."""
    key = {"S": "start", "G": "+1, ends", "H": "−1, ends", "B": "+1, goes on"}
    layout = grid.draw(grid_size, {(0, 0): "S", (0, 2): "G", (2, 3): "H", (4, 3): "B"}, key)
    cells, entered = grid.letters(layout), grid.moves(layout)
    reward = np.where(np.isin(cells, ["G", "B"]), 1.0, -1.0)[entered]
    return grid.grid_mdp(layout, entered, reward, grid.slipping(success_probability), max_steps)


def teleport_gridworld(
    *,
    grid_size: Annotated[Count, Field(ge=4)] = 5,
    success_probability: Probability = 1.0,
    max_steps: grid.Horizon = 100,
) -> FiniteMDP:
    """Sutton and Barto's example 3.5: two cells teleport and pay, and nothing ends.

    At any size, A leads to the bottom row and B to the middle one.
    """
    last, middle = grid_size - 1, grid_size // 2
    marks = {(0, 0): "S", (0, 1): "A", (last, 1): "a", (0, 3): "B", (middle, 3): "b"}
    key = {"S": "start", "A": "+10, leads to a", "B": "+5, leads to b"}
    layout = grid.draw(grid_size, marks, key)
    cells, entered = grid.letters(layout), grid.moves(layout)
    reward = np.where(entered == np.arange(len(cells))[:, None], -1.0, 0.0)
    for letter, prize in {"A": 10.0, "B": 5.0}.items():
        entered[cells == letter] = np.flatnonzero(cells == letter.lower())
        reward[cells == letter] = prize
    return grid.grid_mdp(layout, entered, reward, grid.slipping(success_probability), max_steps)


def cliff_walking(
    *, success_probability: Probability = 1.0, max_steps: grid.Horizon = 10_000
) -> FiniteMDP:
    """Sutton and Barto's example 6.6: the shortest path runs along a cliff."""
    key = {"S": "start", "G": "ends", "C": "−100, back to the start"}
    layout = Layout(("." * 12,) * 3 + ("S" + "C" * 10 + "G",), key=key)
    cells, entered = grid.letters(layout), grid.moves(layout)
    falls = cells[entered] == "C"
    entered[falls] = np.flatnonzero(cells == "S")
    reward, slip = np.where(falls, -100.0, -1.0), grid.slipping(success_probability)
    return grid.grid_mdp(layout, entered, reward, slip, max_steps)

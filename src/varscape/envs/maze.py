"""A windy maze with cliffs, drawn as text."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from varscape.core.errors import InputError
from varscape.core.settings import Number, Probability
from varscape.envs import grid
from varscape.envs.mdp import FiniteMDP, Layout, check_size

DEFAULT_MAZE = (
    "S..#C...#C",
    ".#.C###...",
    ".#......#.",
    ".#.C###...",
    "...C...C..",
    "#....#...G",
    "...####C#.",
    "..C.....#.",
    "..........",
    "....#.C...",
)
LETTERS = "S start, G goal, C cliff, # wall and . floor"


def _checked_rows(drawing: object) -> tuple[str, ...]:
    """The drawing's rows. A block from a study file knows its line there."""
    lines = drawing.splitlines() if isinstance(drawing, str) else drawing
    if not isinstance(lines, Sequence) or not all(isinstance(line, str) for line in lines):
        raise InputError("a maze is a `|` block of text, or a list of quoted rows.")
    offset = getattr(drawing, "line", None)
    rows = {
        f"line {i + 1} of the maze" + (f" (line {offset + i} of the file)" if offset else ""): row
        for i, line in enumerate(lines)
        if (row := line.strip())
    }
    if not rows:
        raise InputError("the maze is empty.")
    _check_shape(rows)
    _check_route(rows)
    return tuple(rows.values())


def _check_shape(rows: dict[str, str]) -> None:
    widths = [len(row) for row in rows.values()]
    usual = Counter(widths).most_common(1)[0][0]
    check_size(sum(widths), len(grid.STEPS))
    for place, row in rows.items():
        for letter in sorted(set(row) - set("SGC#.")):
            hint = " Write the maze after `layout: |`, a row to a line." if letter == " " else ""
            raise InputError(f"{place} has '{letter}', but the letters are {LETTERS}.{hint}")
        if len(row) != usual:
            raise InputError(f"{place} has {len(row)} cells, but other rows have {usual}.")


def _check_route(rows: dict[str, str]) -> None:
    from scipy import ndimage

    places = list(rows)
    cells = np.array([list(row) for row in rows.values()])
    starts, goals = np.argwhere(cells == "S"), np.argwhere(cells == "G")
    for found, letter in [(starts, "start, S"), (goals, "goal, G")]:
        if not len(found):
            raise InputError(f"the maze that begins on {places[0]} has no {letter}. Add one.")
    if len(starts) > 1:
        raise InputError(f"{places[starts[1][0]]} has a second start, S. Keep one.")
    regions, _ = ndimage.label(~np.isin(cells, ["#", "C"]))
    if regions[cells == "S"] not in regions[cells == "G"]:
        raise InputError(
            f"the goal on {places[goals[0][0]]} cannot be reached from the start on "
            f"{places[starts[0][0]]}. Open a path through the walls and cliffs."
        )


def windy_maze(
    *,
    layout: Annotated[tuple[str, ...], BeforeValidator(_checked_rows)] | None = None,
    success_probability: Probability = 0.7,
    step_reward: Number = -1.0,
    goal_reward: Number = 50.0,
    cliff_reward: Number = -25.0,
    max_steps: grid.Horizon = 1_000,
) -> FiniteMDP:
    """A slippery maze with walls and cliffs, ours or one that you draw.

    Entering a cliff pays `cliff_reward`, and the next action returns to the start.
    """
    key = {"S": "start", "G": f"{goal_reward:+g}, ends", "C": f"{cliff_reward:+g}, then restart"}
    drawn = Layout(layout or DEFAULT_MAZE, key=key | {"#": "wall"})
    cells, entered = grid.letters(drawn), grid.moves(drawn)
    entered[cells == "C"] = np.flatnonzero(cells == "S")
    pays = np.select([cells == "G", cells == "C"], [goal_reward, cliff_reward], step_reward)
    moves = grid.slipping(success_probability)
    return grid.grid_mdp(drawn, entered, pays[entered], moves, max_steps)

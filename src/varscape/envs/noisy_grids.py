"""Gridworlds whose reward noise depends on the cell that is entered."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from varscape.core.errors import InputError
from varscape.core.settings import Index, Model, NonNegative, Number, Positive, Probability
from varscape.envs import grid
from varscape.envs.mdp import FiniteMDP, Layout, check_size


class Zone(Model):
    """A rectangle of cells, with inclusive bounds."""

    name: str = ""
    rows: tuple[Index, Index]
    cols: tuple[Index, Index]
    reward_mean: Number = -1.0
    reward_std: NonNegative = 1.0


DEFAULT_ZONES = [
    Zone(name="low_noise_path", rows=(4, 6), cols=(0, 9), reward_std=0.1),
    Zone(name="high_noise_shortcut", rows=(1, 3), cols=(3, 7), reward_mean=-0.5, reward_std=3.0),
]


def noisy_gridworld(
    *,
    grid_size: grid.GridSize = 10,
    zones: list[Zone] | None = None,
    success_probability: Probability = 1.0,
    max_steps: grid.Horizon = 200,
) -> FiniteMDP:
    """Cross a grid whose zones differ in reward noise.

    Cells outside the zones pay N(−1, 1), and later zones win. The default zones keep their
    coordinates at any size, and are cut off at the edge of a smaller grid.
    """
    check_size(grid_size**2, 4)
    for number, zone in enumerate(zones or []):
        for axis, (low, high) in {"rows": zone.rows, "cols": zone.cols}.items():
            if not low <= high <= grid_size or low == grid_size:
                raise InputError(
                    f"zones.{number}.{axis} is [{low}, {high}], but must be [first, last] "
                    f"within 0 to {grid_size - 1}."
                )
    mean, std = np.full((grid_size, grid_size), -1.0), np.ones((grid_size, grid_size))
    for zone in DEFAULT_ZONES if zones is None else zones:
        cells = np.s_[zone.rows[0] : zone.rows[1] + 1, zone.cols[0] : zone.cols[1] + 1]
        mean[cells], std[cells] = zone.reward_mean, zone.reward_std
    layout = grid.draw(grid_size, {(0, 0): "S", (-1, -1): "G"})
    entered, ends = grid.moves(layout), grid.letters(layout) == "G"
    slip = grid.slipping(success_probability)
    return grid.grid_mdp(
        layout, entered, mean.ravel()[entered], std.ravel()[entered], ends, slip, max_steps
    )


def random_gridworld(
    *,
    grid_size: grid.GridSize = 10,
    n_zones: Annotated[Index, Field(le=1_000)] = 4,
    success_probability: Probability = 1.0,
    max_steps: grid.Horizon = 200,
    instance: Index | None = None,
) -> FiniteMDP:
    """A noisy gridworld with random zones: means from −2 to −0.3, and σ log-uniform in 0.1–4."""
    rng = np.random.default_rng(instance or 0)
    zones = [
        Zone(
            rows=sorted(rng.integers(grid_size, size=2).tolist()),  # type: ignore[arg-type]
            cols=sorted(rng.integers(grid_size, size=2).tolist()),  # type: ignore[arg-type]
            reward_mean=rng.uniform(-2, -0.3),
            reward_std=np.exp(rng.uniform(np.log(0.1), np.log(4))),
        )
        for _ in range(n_zones)
    ]
    return noisy_gridworld(
        grid_size=grid_size,
        zones=zones,
        success_probability=success_probability,
        max_steps=max_steps,
    )


def noisy_frozen_lake(
    *,
    map_name: Literal["4x4", "8x8"] = "4x4",
    min_std: Positive = 0.01,
    max_std: Positive = 0.3,
    max_steps: grid.Horizon | None = None,
    instance: Index | None = None,
) -> FiniteMDP:
    """Gymnasium's slippery lake, with log-uniform reward noise in each cell."""
    from gymnasium.envs.toy_text.frozen_lake import MAPS

    if min_std > max_std:
        raise InputError(f"min_std ({min_std}) must not exceed max_std ({max_std}).")
    layout = Layout(tuple(row.replace("F", ".") for row in MAPS[map_name]), "LDRU")
    cells, entered = grid.letters(layout), grid.moves(layout)
    rng = np.random.default_rng(instance or 0)
    std = np.exp(rng.uniform(np.log(min_std), np.log(max_std), len(cells)))
    never_backwards = (1 - np.roll(np.eye(4), 2, axis=1)) / 3
    return grid.grid_mdp(
        layout,
        entered,
        (cells == "G")[entered].astype(float),
        std[entered],
        np.isin(cells, ["G", "H"]),
        never_backwards,
        max_steps or {"4x4": 100, "8x8": 200}[map_name],
    )

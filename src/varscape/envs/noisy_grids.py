"""Gridworlds whose reward noise depends on the cell that is entered."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from varscape.core.errors import InputError
from varscape.core.settings import Index, Model, NonNegative, Number, Positive, Probability
from varscape.envs import grid
from varscape.envs.instances import instance_rng, log_uniform
from varscape.envs.mdp import FiniteMDP, Layout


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
LAKE_STEPS = {"4x4": 100, "8x8": 200}  # Gymnasium's time limits


def noisy_gridworld(
    *,
    grid_size: grid.AtLeastTwo = 10,
    zones: list[Zone] | None = None,
    success_probability: Probability = 1.0,
    max_steps: grid.Horizon = 200,
) -> FiniteMDP:
    """Cross a grid whose zones differ in reward noise.

    Cells outside the zones pay N(−1, 1), and later zones win. The default zones keep their
    coordinates at any size, and are cut off at the edge of a smaller grid.
    """
    for number, zone in enumerate(zones or []):
        for axis, (low, high) in {"rows": zone.rows, "cols": zone.cols}.items():
            if not low <= high <= grid_size or low == grid_size:
                needs = f"[first, last] within 0 to {grid_size - 1}"
                raise InputError(f"zones.{number}.{axis} is [{low}, {high}], but must be {needs}.")
    zones = DEFAULT_ZONES if zones is None else zones
    return _zoned(grid_size, zones, success_probability, max_steps)


def _zoned(size: int, zones: list[Zone], success_probability: float, max_steps: int) -> FiniteMDP:
    layout = grid.draw(size, {(0, 0): "S", (-1, -1): "G"})
    mean, std = np.full((size, size), -1.0), np.ones((size, size))
    for zone in zones:
        cells = np.s_[zone.rows[0] : zone.rows[1] + 1, zone.cols[0] : zone.cols[1] + 1]
        mean[cells], std[cells] = zone.reward_mean, zone.reward_std
    entered, slip = grid.moves(layout), grid.slipping(success_probability)
    return grid.grid_mdp(layout, entered, mean.take(entered), slip, max_steps, std.take(entered))


def random_gridworld(
    *,
    grid_size: grid.AtLeastTwo = 10,
    n_zones: Annotated[Index, Field(le=1_000)] = 4,
    success_probability: Probability = 1.0,
    max_steps: grid.Horizon = 200,
    instance: Index | None = None,
) -> FiniteMDP:
    """A noisy gridworld with random zones: means from −2 to −0.3, and σ log-uniform in 0.1–4."""
    rng = instance_rng(instance)
    zones = []
    for _ in range(n_zones):
        rows, cols = (sorted(rng.integers(grid_size, size=2).tolist()) for _ in range(2))
        mean, (std,) = rng.uniform(-2, -0.3), log_uniform(rng, 0.1, 4, 1)
        zones.append(Zone(rows=tuple(rows), cols=tuple(cols), reward_mean=mean, reward_std=std))
    return _zoned(grid_size, zones, success_probability, max_steps)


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
    std = log_uniform(instance_rng(instance), min_std, max_std, len(cells))
    never_backwards = (1 - np.roll(np.eye(4), 2, axis=1)) / 3
    mean, horizon = (cells == "G").astype(float), max_steps or LAKE_STEPS[map_name]
    return grid.grid_mdp(layout, entered, mean[entered], never_backwards, horizon, std[entered])

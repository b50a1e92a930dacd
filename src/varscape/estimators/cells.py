"""The arithmetic of one cell of a variance map, shared by compiled agents and public classes."""

import numpy as np

from varscape.core.arrays import Floats, Records
from varscape.core.jit import jitable
from varscape.estimators.welford import sample_variance, welford_step

Cell = (
    np.void | dict[str, float]
)  # one record of a structured array, or a dict with the same fields
MOMENTS = np.dtype([("n", "f8"), ("mean", "f8"), ("m2", "f8")])
LANDSCAPE = np.dtype([*MOMENTS.descr, ("frozen", "f8")])  # `frozen` is 0 until convergence


@jitable
def observe(cell: Cell, x: float) -> None:
    cell["n"], cell["mean"], cell["m2"] = welford_step(cell["n"], cell["mean"], cell["m2"], x)


@jitable
def live_variance(cell: Cell) -> float:
    return sample_variance(cell["n"], cell["m2"])


@jitable
def observe_and_freeze(
    cell: Cell, history: Floats | list[float], x: float, threshold: float
) -> None:
    """Freeze σ² once it is within `threshold`, relatively, of its value one window ago.

    `history` is a ring of the window's estimates. The comparison is strict, so zero never
    freezes: an arm with no click yet is not known to be free of noise.
    """
    observe(cell, x)
    if cell["frozen"] == 0:
        slot, variance = int(cell["n"]) % len(history), live_variance(cell)
        if abs(variance - history[slot]) < threshold * history[slot]:
            cell["frozen"] = variance
        history[slot] = variance


@jitable
def settled_variance(cell: Cell) -> float:
    """The frozen estimate where there is one, else the live one."""
    return cell["frozen"] if cell["frozen"] > 0 else live_variance(cell)


def live_variances(cells: Records) -> Floats:
    """Every cell's estimate, and NaN where it has fewer than two samples."""
    variances: Floats = cells["m2"] / np.where(cells["n"] > 1, cells["n"] - 1, np.nan)
    return variances

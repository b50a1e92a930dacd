"""The winner's curse: an action chosen for looking best on some rows is overvalued by them.

One-step policies of format 2 take it off their values, which here are in the networks' units.
"""

import numpy as np

from varscape.core.arrays import Floats
from varscape.deep.networks import Net, forward

RIVAL_REACH = 3  # standard errors


def exposure(critics: Net, states: Floats, actions: Floats) -> Floats:
    """Columns of the value, its standard error σ, and the most that luck may have added to it.

    That is σ·√(2 ln K) among K close rivals, and no more than its lead over the average action.
    """
    every = np.asarray(forward(critics, states))
    members = every[:, np.arange(len(states)), actions[:, 0].astype(int)].astype(float)
    value, spread = members.mean(0), members.std(0, ddof=1)
    gaps = value[:, None] - every.mean(0, dtype=float)
    rivals = np.exp(-((gaps / (RIVAL_REACH * spread[:, None] + 1e-12)) ** 2) / 2).sum(1)
    luck = spread * np.sqrt(2 * np.log(rivals.clip(1)))
    return np.column_stack([value, spread, np.minimum(luck, gaps.mean(1).clip(0))])


def corrected(
    critics: Net, states: Floats, actions: Floats, share: float, doubt: float
) -> tuple[Floats, Floats]:
    """The value and its standard error."""
    value, spread, luck = exposure(critics, states, actions).T
    return value - share * luck, np.hypot(spread, doubt * luck)

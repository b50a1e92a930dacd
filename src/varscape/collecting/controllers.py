"""Simple controllers for the classic-control tasks: a good one, and one with a flaw.

They make datasets in a moment, and the same ones on any machine.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Array, Floats


def _cart_pole(observations: Floats, flawed: bool) -> Array:
    """The flaw: it ignores the cart and holds the pole at a slant, so it runs off the track."""
    place, speed, angle, spin = observations.T
    drift = 0.035 if flawed else 0.03 * place + 0.08 * speed
    return np.asarray(angle + 0.3 * spin + drift > 0, int)


def _mountain_car(observations: Floats, flawed: bool) -> Array:
    """Pushes the way that it moves. The flaw: it coasts up the left slope."""
    place, speed = observations.T
    if flawed:
        return np.where(speed > 0, 2, np.where(place > -0.65, 0, 1))
    rightwards = (speed > np.where(place < -0.48, -0.02 * (place + 0.48) ** 2, 0)) | (place < -0.9)
    return np.where(rightwards, 2, 0)


def _acrobot(observations: Floats, flawed: bool) -> Array:
    """Pumps against the upper link's swing. The flaw: one way only, and not with a bent elbow."""
    *_, elbow_sine, spin, bend = observations.T
    if flawed:
        return np.where((0.3 * bend > spin) & (elbow_sine > -0.5), 2, 1)
    return np.where(0.5 * bend > spin, 2, 0)


def _pendulum(observations: Floats, flawed: bool) -> Array:
    """Adds the energy that is missing, then balances. The flaw: a quarter of the torque."""
    cos, sin, spin = observations.T
    swing = (15 * (1 - cos) - spin**2 / 2) * np.where(spin >= 0, 1, -1)
    torque = np.where(cos > 0.85, -10 * np.arctan2(sin, cos) - 2 * spin, swing)
    limit = 0.5 if flawed else 2.0
    return np.asarray(torque.clip(-limit, limit))[:, None]


class Controller(NamedTuple):
    act: Callable[[Floats, bool], Array]
    medium_noise: float  # the most that keeps a medium dataset's score above 35


CONTROLLERS = {
    "CartPole-v1": Controller(_cart_pole, 0.3),
    "MountainCar-v0": Controller(_mountain_car, 0.2),
    "Acrobot-v1": Controller(_acrobot, 0.2),
    "Pendulum-v1": Controller(_pendulum, 0.2),
}

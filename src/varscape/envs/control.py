"""The four classic-control tasks, on NumPy or JAX arrays with any leading axes.

The constants are Gymnasium's, so that a policy learned here plays there.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from varscape.core.arrays import Tensor, namespace

Move = tuple[Tensor, Tensor, Tensor]  # next state, reward, terminated


def _parts(state: Tensor) -> list[Tensor]:
    return [state[..., i] for i in range(state.shape[-1])]


def _wrapped(angle: Tensor) -> Tensor:
    return (angle + math.pi) % (2 * math.pi) - math.pi


def cart_pole_rates(state: Tensor, force: Tensor) -> Tensor:
    """Barto, Sutton and Anderson (1983): a 1 kg cart, and a 0.1 kg pole of 1 m."""
    xp = namespace(state)
    _, speed, angle, spin = _parts(state)
    sin, cos = xp.sin(angle), xp.cos(angle)
    drive = (force + 0.05 * spin**2 * sin) / 1.1
    turning = (9.8 * sin - cos * drive) / (2 / 3 - cos**2 / 22)
    return xp.stack([speed, drive - turning * cos / 22, spin, turning], -1)


def _cart_pole(state: Tensor, action: Tensor) -> Move:
    xp = namespace(state)
    state = state + 0.02 * cart_pole_rates(state, 20 * action - 10)
    failed = (xp.abs(state[..., 0]) > 2.4) | (xp.abs(state[..., 2]) > math.radians(12))
    return state, xp.ones_like(state[..., 0]), failed


def _mountain_car(state: Tensor, action: Tensor) -> Move:
    """Moore (1990)."""
    xp = namespace(state)
    place, speed = _parts(state)
    speed = xp.clip(speed + 0.001 * (action - 1) - 0.0025 * xp.cos(3 * place), -0.07, 0.07)
    place = xp.clip(place + speed, -1.2, 0.6)
    speed = xp.where((place <= -1.2) & (speed < 0), 0, speed)
    return xp.stack([place, speed], -1), -xp.ones_like(place), (place >= 0.5) & (speed >= 0)


def _acrobot(state: Tensor, action: Tensor) -> Move:
    """Sutton and Barto's two links of 1 kg and 1 m, by one Runge–Kutta step of 0.2 s."""
    xp = namespace(state)

    def rates(at: Tensor) -> Tensor:
        upper, elbow, spin, bend = _parts(at)
        inertia, coupling = 3.5 + xp.cos(elbow), 1.25 + xp.cos(elbow) / 2
        lever, weight = xp.sin(elbow) / 2, 4.9 * xp.sin(upper + elbow)
        first = lever * bend * (bend + 2 * spin) - 14.7 * xp.sin(upper) - weight
        second = action - 1 - lever * spin**2 - weight
        bending = (inertia * second - coupling * first) / (1.25 * inertia - coupling**2)
        return xp.stack([spin, bend, (first - coupling * bending) / inertia, bending], -1)

    slope = total = rates(state)
    for lead, share in ((0.1, 2), (0.1, 2), (0.2, 1)):
        slope = rates(state + lead * slope)
        total = total + share * slope
    upper, elbow, spin, bend = _parts(state + 0.2 / 6 * total)
    spin, bend = xp.clip(spin, -4 * math.pi, 4 * math.pi), xp.clip(bend, -9 * math.pi, 9 * math.pi)
    raised = -xp.cos(upper) - xp.cos(upper + elbow) > 1
    state = xp.stack([_wrapped(upper), _wrapped(elbow), spin, bend], -1)
    return state, raised - xp.ones_like(spin), raised


def _pendulum(state: Tensor, action: Tensor) -> Move:
    xp = namespace(state)
    (angle, spin), torque = _parts(state), xp.clip(action[..., 0], -2, 2)
    cost = _wrapped(angle) ** 2 + 0.1 * spin**2 + 0.001 * torque**2
    spin = xp.clip(spin + 0.05 * (15 * xp.sin(angle) + 3 * torque), -8, 8)
    return xp.stack([angle + 0.05 * spin, spin], -1), -cost, xp.zeros_like(cost, dtype=bool)


@dataclass(frozen=True)
class Control:
    move: Callable[[Tensor, Tensor], Move]
    start_low: tuple[float, ...]
    start_high: tuple[float, ...]
    angles: int  # the leading parts of the state, which are observed as cosine and sine
    horizon: int
    rewards: tuple[float, float]  # the least and the most that a step pays on average
    noise_ramp: tuple[int, float, float]  # a part of the observation, its midpoint and its width

    def start(self, uniform: Tensor) -> Tensor:
        low, high = map(namespace(uniform).asarray, (self.start_low, self.start_high))
        return low + (high - low) * uniform[..., : len(self.start_low)]

    def observe(self, state: Tensor) -> Tensor:
        xp, parts = namespace(state), _parts(state)
        circles = [wave(angle) for angle in parts[: self.angles] for wave in (xp.cos, xp.sin)]
        return xp.stack(circles + parts[self.angles :], -1)

    def noise_std(self, observation: Tensor, reward_noise: Tensor | float) -> Tensor:
        """σ rises along the ramp, from a tenth of `reward_noise` to all of it."""
        part, midpoint, width = self.noise_ramp
        ramp = namespace(observation).tanh((observation[..., part] - midpoint) / width)
        return reward_noise * (0.55 + 0.45 * ramp)


CONTROL = {
    "CartPole-v1": Control(_cart_pole, (-0.05,) * 4, (0.05,) * 4, 0, 500, (0, 1), (2, 0, 0.1)),
    "MountainCar-v0": Control(_mountain_car, (-0.6, 0), (-0.4, 0), 0, 200, (-1, 0), (0, -0.5, 0.4)),
    "Acrobot-v1": Control(_acrobot, (-0.1,) * 4, (0.1,) * 4, 2, 500, (-1, 0), (1, 0, 0.6)),
    "Pendulum-v1": Control(_pendulum, (-math.pi, -1), (math.pi, 1), 1, 200, (-17, 0), (1, 0, 0.6)),
}

"""The compiled steps of an online agent, called one at a time from Python."""

from functools import cache, partial
from types import ModuleType
from typing import Any

import jax
import numpy as np

from varscape.core.arrays import Array, Tensor
from varscape.deep import online, runtime
from varscape.deep.online import BLOCK
from varscape.deep.replay import step_width, unpacked_steps


class Stepper:
    """Holds the state on the device. Learning also picks the next action, to save a call."""

    def __init__(self, module: ModuleType, state: online.State, h: Any, seed: int) -> None:
        self._draw, self._block = partial(online.draw, module, h, seed), -1
        self.state, self._h = runtime.stack([state]), runtime.stack([h])
        self._width = len(h.interface.centre)
        self._planned: tuple[bytes, Any] = b"", None
        self._choose, self._absorb = (
            call.lower(
                self.state, self._h, self._draws_for(0), np.zeros(n + 1, np.float32)
            ).compile()
            for call, n in zip(
                _calls_for(module), (self._width, step_width(h.interface)), strict=True
            )
        )

    def choose(self, row: Array, t: int) -> Array:
        (expected, action), self._planned = self._planned, (b"", None)
        if row.tobytes() != expected or t % BLOCK == 0:
            action = self._choose(self.state, self._h, self._draws_for(t), _stamped(row, t))
        return np.asarray(action)

    def absorb(self, step: Array, t: int) -> None:
        draws = self._draws_for(t)
        self.state, action = self._absorb(self.state, self._h, draws, _stamped(step, t))
        self._planned = step[-self._width :].tobytes(), action

    def _draws_for(self, t: int) -> Any:
        if t // BLOCK != self._block:
            self._block, self._draws = t // BLOCK, jax.device_put(self._draw(t // BLOCK))
        return self._draws


def _stamped(row: Array, t: int) -> Array:
    """The row, then the bits of the step's number."""
    return np.concatenate([row, np.array([t], np.int32).view(np.float32)])


@cache
def _calls_for(module: ModuleType) -> tuple[Any, Any]:
    def at(block: online.Draws, t: Tensor) -> Any:
        return jax.tree.map(lambda draws: draws[t % BLOCK], block)

    def choose(state: online.State, h: Any, block: online.Draws, row: Tensor) -> Tensor:
        t = row[-1].view(np.int32)
        return online.choose(module, state, row[:-1], at(block, t), t, h)

    def absorb(state: online.State, h: Any, block: online.Draws, row: Tensor) -> Any:
        step, t = unpacked_steps(row, h.interface), row[-1].view(np.int32)
        state = online.absorb(module, state, step, at(block, t), t, h)
        return state, online.choose(
            module, state, step.next_observation, at(block, t + 1), t + 1, h
        )

    return runtime.jit(choose), runtime.jit(absorb, donate_argnums=0)

"""The compiled steps of an online agent, called one at a time from Python."""

from functools import cache, partial
from types import ModuleType
from typing import Any

import jax
import numpy as np

from varscape.core.arrays import Array, Tensor
from varscape.deep import online, runtime
from varscape.deep.online import BLOCK
from varscape.deep.packing import Layout
from varscape.deep.replay import step_width, unpacked_steps


class Stepper:
    """Holds the state on the device. Learning also picks the next action, to save a call."""

    @runtime.in_32_bits()
    def __init__(self, module: ModuleType, state: online.State, h: Any, seed: int) -> None:
        self._draw, self._h, self._block = partial(online.draw, module, h, seed), h, -1
        self._layout, self._width = Layout.of(state), len(h.interface.centre)
        self._state = runtime.stack([self._layout.pack(jax.tree.map(np.asarray, state))])
        self._fixed_layout = Layout.of((h, self._draw(0)))
        self._planned: tuple[bytes, Any] = b"", None
        calls = _calls_for(module, self._layout, self._fixed_layout)
        self._choose, self._absorb = (
            call.lower(self._state, self._fixed(0), np.zeros(width + 1, np.int32)).compile()
            for call, width in zip(calls, (self._width, step_width(h.interface)), strict=True)
        )

    @property
    def state(self) -> online.State:
        """Its large arrays stay on the device, and last until the next step."""
        state: online.State = self._layout.unpack([np.array(self._state[0]), *self._state[1:]])
        return state

    def choose(self, row: Array, t: int) -> Array:
        (expected, action), self._planned = self._planned, (b"", None)
        if row.tobytes() != expected or t % BLOCK == 0:
            action = self._choose(self._state, self._fixed(t), _stamped(row, t))
        return np.asarray(action)

    def absorb(self, step: Array, t: int) -> None:
        self._state, action = self._absorb(self._state, self._fixed(t), _stamped(step, t))
        self._planned = step[-self._width :].tobytes(), action

    def _fixed(self, t: int) -> Any:
        """The settings, and the random numbers of step `t`'s block."""
        if t // BLOCK != self._block:
            self._block, fixed = t // BLOCK, (self._h, self._draw(t // BLOCK))
            self._packed = runtime.on_device(self._fixed_layout.pack(fixed))
        return self._packed


def _stamped(row: Array, t: int) -> Array:
    """The row's bits, then the step's number."""
    return np.concatenate([row.view(np.int32), np.array([t], np.int32)])


@cache
def _calls_for(module: ModuleType, layout: Layout, fixed_layout: Layout) -> tuple[Any, Any]:
    def at(block: online.Draws, t: Tensor) -> Any:
        return jax.tree.map(lambda draws: draws[t % BLOCK], block)

    def choose(packed: Any, fixed: Any, row: Tensor) -> Tensor:
        (h, block), t = fixed_layout.unpack(fixed), row[-1]
        return online.choose(
            module, layout.unpack(packed), row[:-1].view(np.float32), at(block, t), t, h
        )

    def absorb(packed: Any, fixed: Any, row: Tensor) -> Any:
        (h, block), t = fixed_layout.unpack(fixed), row[-1]
        step = unpacked_steps(row.view(np.float32), h.interface)
        state = online.absorb(module, layout.unpack(packed), step, at(block, t), t, h)
        action = online.choose(module, state, step.next_observation, at(block, t + 1), t + 1, h)
        return layout.pack(state), action

    return runtime.jit(choose), runtime.jit(absorb, donate_argnums=0)

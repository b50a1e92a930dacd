"""The compiled steps of an online agent, called one at a time from Python."""

from functools import cache, partial

import jax
import numpy as np
from jax.stages import Wrapped

from varscape.core.arrays import Array, Tensor
from varscape.deep import online, runtime
from varscape.deep.online import BLOCK
from varscape.deep.packing import Layout
from varscape.deep.replay import step_layout, unpacked_steps
from varscape.deep.settings import Online

_NO_PLAN = b"", np.zeros(0)  # the observation that an action was picked for, and that action


class Stepper:
    """Holds the state on the device. Learning also picks the next action, to save a call."""

    @runtime.in_32_bits()
    def __init__(self, agent: online.Agent, state: online.State, config: Online, seed: int) -> None:
        self._draw = partial(online.draw, agent, config, seed)
        self._config, self._block = config, -1
        self._layout, self._width = Layout.of(state), len(config.interface.centre)
        self._state = runtime.stack([self._layout.pack(jax.tree.map(np.asarray, state))])
        self._fixed_layout = Layout.of((config, self._draw(0)))
        self._planned: tuple[bytes, Tensor] = _NO_PLAN
        calls = _calls_for(agent, self._layout, self._fixed_layout)
        widths = self._width, step_layout(config.interface).width
        self._choose, self._absorb = (
            call.lower(self._state, self._fixed(0), np.zeros(width + 1, np.int32)).compile()
            for call, width in zip(calls, widths, strict=True)
        )

    @property
    def state(self) -> online.State:
        """Its large arrays stay on the device, and last until the next step."""
        return self._layout.unpack([np.array(self._state[0]), *self._state[1:]])

    def choose(self, row: Array, t: int) -> Array:
        (expected, action), self._planned = self._planned, _NO_PLAN
        if row.tobytes() != expected or t % BLOCK == 0:
            action = self._choose(self._state, self._fixed(t), _stamped(row, t))
        return np.asarray(action)

    def absorb(self, step: Array, t: int) -> None:
        self._state, action = self._absorb(self._state, self._fixed(t), _stamped(step, t))
        self._planned = step[-self._width :].tobytes(), action

    def _fixed(self, t: int) -> list[Tensor]:
        """The settings, and the random numbers of step `t`'s block."""
        if t // BLOCK != self._block:
            self._block, fixed = t // BLOCK, (self._config, self._draw(t // BLOCK))
            self._packed = runtime.on_device(self._fixed_layout.pack(fixed))
        return self._packed


def _stamped(row: Array, t: int) -> Array:
    """The row's bits, then the step's number."""
    return np.concatenate([row.view(np.int32), np.array([t], np.int32)])


@cache
def _calls_for(
    agent: online.Agent,
    layout: Layout[online.State],
    fixed_layout: Layout[tuple[Online, online.Draws]],
) -> tuple[Wrapped, Wrapped]:
    def at(block: online.Draws, t: Tensor) -> online.Draws:
        return online.Draws(*(draws[t % BLOCK] for draws in block))

    def choose(packed: list[Tensor], fixed: list[Tensor], row: Tensor) -> Tensor:
        (config, block), t = fixed_layout.unpack(fixed), row[-1]
        state, observation = layout.unpack(packed), row[:-1].view(np.float32)
        return online.choose(agent, state, observation, at(block, t), t, config)

    def absorb(
        packed: list[Tensor], fixed: list[Tensor], row: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        (config, block), t = fixed_layout.unpack(fixed), row[-1]
        step = unpacked_steps(row.view(np.float32), config.interface)
        state = online.absorb(agent, layout.unpack(packed), step, at(block, t), t, config)
        action = online.choose(agent, state, step.next_observation, at(block, t + 1), t + 1, config)
        return layout.pack(state), action

    return runtime.jit(choose), runtime.jit(absorb, donated=(0,))
